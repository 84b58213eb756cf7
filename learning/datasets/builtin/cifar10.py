"""CIFAR-10, by Krizhevsky, Nair and Hinton."""

from typing import Literal

from learning.datasets.dataset import Dataset
from learning.datasets.download import Release
from learning.datasets.published import Images
lazy from learning.datasets.cifar import read_cifar

_TRAIN, _TEST = "train-00000-of-00001.parquet", "test-00000-of-00001.parquet"


class Cifar10(Images):
    """60,000 32x32 colour photographs."""

    kind: Literal["cifar10"] = "cifar10"

    # The original archive holds pickles, so this is Hugging Face's copy, at a pinned revision.
    release = Release(
        "https://huggingface.co/datasets/uoft-cs/cifar10/resolve/"
        "0b2714987fa478483af9968de7c934580d0bb9a2/plain_text/",
        {
            _TRAIN: "sha256:8428b53a88a11ac374111006708df51469e315a22ac6d66470afd9c78d2ae883",
            _TEST: "sha256:841389e6f2d64f28bf17310e430aebac20ec3ba611a3c5e231dc93c645ce84de",
        },
    )
    shape = (3, 32, 32)
    class_sizes = (5000,) * 10
    spellings = ((_TRAIN, "train.parquet"), (_TEST, "test.parquet"))

    def read(self) -> Dataset:
        return read_cifar(*self.files())
