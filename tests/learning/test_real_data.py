"""The three public data sets train under both algorithms, IID and not."""

from pathlib import Path

import numpy as np
import pytest

from learning.federation import Federation
from learning.records import Jobs
from learning.settings import Learning
from tests.learning.reference import roster

FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.mark.parametrize(
    "partition", ["iid", "dirichlet", {"kind": "classes", "classes": 5}], ids=str
)
@pytest.mark.parametrize("algorithm", ["fedavg", "fedprox"])
@pytest.mark.parametrize(
    ("kind", "model", "accuracy"),
    [("mnist", "logistic", 0.75), ("fashion-mnist", "mlp", 0.6), ("cifar10", "logistic", 0.25)],
)
def test_training_beats_chance_by_far(request, kind, model, accuracy, algorithm, partition):
    if kind != "fashion-mnist":
        path = request.getfixturevalue("shared") / "data" / kind.replace("10", "10-jpeg")
    elif not (path := FASHION).is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    given = {"model": model, "algorithm": algorithm, "partition": partition}
    settings = Learning(dataset={"kind": kind, "path": path}, learning_rate=0.02, **given)
    federation = Federation(settings, roster([400] * 10), 0, validation=False)
    weights = federation.initial_model()
    for round in range(1, 7):
        weights = federation.train(weights, Jobs(np.arange(10), np.full(10, 8)), round).model
    assert federation.test(weights).accuracy > accuracy
