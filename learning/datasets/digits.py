"""The digits of Alpaydin and Kaynak (1998), as scikit-learn ships them."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from learning.datasets.dataset import Dataset, split

TEST_SAMPLES = 297
"""Of 1,797, which leaves a round 1,500 for training."""


def read_digits() -> Dataset:
    """Read scikit-learn's file directly, since importing the package takes a second."""
    package = find_spec("sklearn")
    assert package is not None
    path = Path(str(package.origin)).parent / "datasets" / "data" / "digits.csv.gz"
    table = np.loadtxt(path, delimiter=",", dtype=np.uint8)
    images = table[:, :-1].reshape(-1, 1, 8, 8)
    return split(images, table[:, -1].astype(np.int64), TEST_SAMPLES, white=16)
