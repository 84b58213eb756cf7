"""The settings of student-teacher data."""

from typing import Literal

import numpy as np
from pydantic import Field

from learning.datasets.dataset import Dataset
from learning.datasets.federated import FederatedData
from learning.datasets.source import DataSource
from learning.datasets.teacher import MAX_VALUES, Teachers
from learning.partitions.dealing import Shards
from learning.records import Clients
from mechanisms.settings import SettingError
lazy from learning.settings import Learning


class StudentTeacher(DataSource):
    """Synthetic linear regression, the setting in which SEMTS derives its equation 3."""

    kind: Literal["student-teacher"] = "student-teacher"
    features: int = Field(default=10, ge=2, le=2000)
    """d: the teacher's number of coefficients, of which one is the intercept."""
    noise_variance: float = Field(default=1.0, ge=0)
    """gamma^2: the variance of the noise on each training target."""
    client_variance: float = Field(default=0.0, ge=0)
    """sigma^2: the mean squared distance of a device's own teacher from the common one."""

    @property
    def regression(self) -> bool:
        return True

    def outline(self) -> Dataset:
        inputs, targets = np.empty((0, self.features - 1)), np.empty(0)
        return Dataset(inputs.shape[1:], None, targets, targets, lambda: (inputs, inputs))

    def check(self, settings: Learning, clients: Clients, *, validation: bool) -> None:
        if settings.partition.kind != "iid":
            message = "have no classes or owners: devices differ by dataset.client_variance"
            raise SettingError("partition", f"student-teacher data {message}")
        if (values := clients.samples.sum(dtype=float) * self.features) > MAX_VALUES:
            message = f"samples times features is {values:,.0f}, and the limit is {MAX_VALUES:,}"
            raise SettingError("dataset", message)

    def federate(
        self, settings: Learning, clients: Clients, seed: int, *, validation: bool
    ) -> FederatedData:
        self.check(settings, clients, validation=validation)
        teachers = Teachers(self, len(clients.samples), seed)
        data = teachers.draw(clients.samples)
        shards = Shards(np.arange(len(data.targets)), np.arange(0))
        return FederatedData(data, shards, *data.inputs(False), data.scaling(False), teachers)
