"""A data set as the clients hold it: all that training needs to know of the data."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from learning.datasets.dataset import Dataset, Inputs, Standardise
from learning.datasets.teacher import Teachers
from learning.partitions.dealing import Shards
from learning.records import Clients, Integers
from mechanisms.settings import SettingError
lazy from learning.settings import Learning


@dataclass(frozen=True)
class FederatedData:
    """The samples, scaled for the model, and whose they are."""

    dataset: Dataset
    shards: Shards
    inputs: NDArray[Any]
    test_inputs: NDArray[Any]
    scaling: Inputs
    teachers: Teachers | None = None
    owners: Integers | None = None
    """Each client's place among the data set's owners, if the partition goes by them."""
    loss_scale: float = 1.0
    """Turns a loss on the scaled targets of a regression into one in the user's units."""

    @classmethod
    def scaled(
        cls, data: Dataset, shards: Shards, standardise: Standardise, owners: Integers | None
    ) -> Self:
        """Inputs, and a regression's targets, scaled by the training rows."""
        inputs, test_inputs = data.inputs(standardise)
        scaling, spread = data.scaling(standardise), 1.0
        encoding = dict(data.encoding)
        if standardise == "per-client" and not data.tokens:
            encoding["clients"] = data.owner_names
        if data.classes is None:
            centre = float(data.targets.mean()) if standardise else 0.0
            spread = (float(data.targets.std()) if standardise else 0.0) or 1.0
            train, test = (
                ((targets - centre) / spread).astype(np.float32)
                for targets in (data.targets, data.test_targets)
            )
            data = replace(data, targets=train, test_targets=test)
            encoding["target"] = {"centre": centre, "spread": spread}
        data = replace(data, encoding=encoding)
        return cls(data, shards, inputs, test_inputs, scaling, None, owners, spread**2)

    @property
    def metadata(self) -> dict[str, str]:
        """As JSON, all that is needed to use a model of these data elsewhere."""
        centre, spread = (moment.tolist() for moment in self.scaling)
        known = {"scaling": {"centre": centre, "spread": spread}, **self.dataset.encoding}
        return {key: json.dumps(value) for key, value in known.items()}

    def test_rows_of(self, client: int) -> Integers | None:
        """The test rows that a client owns, if the data and the partition say."""
        if self.owners is None or self.dataset.test_owners is None:
            return None
        return np.flatnonzero(self.dataset.test_owners == self.owners[client])

    def test_targets_among(self, among: Integers | None) -> tuple[NDArray[Any], float] | None:
        """Where the truth differs by client: these clients' targets, and the loss left over."""
        if self.teachers is None:
            return None
        return self.teachers.exam(among if among is None or len(among) else None)


def federated_data(
    settings: Learning, clients: Clients, seed: int, *, validation: bool
) -> FederatedData:
    """Read the data set, and deal it to the clients."""
    require_classes(settings, clients, validation=validation)
    return settings.dataset.federate(settings, clients, seed, validation=validation)


def require_classes(settings: Learning, clients: Clients, *, validation: bool) -> None:
    """Refuse what makes no sense for targets that are real numbers."""
    if validation and settings.dataset.regression:
        message = "this is a regression, so it has no validation accuracy to reward"
        raise SettingError("dataset", message)
    noisy = clients.label_noise is not None and clients.label_noise.any()
    if noisy and settings.dataset.regression:
        raise SettingError("dataset", "a regression has no labels for label noise to flip")
