"""CIFAR-10 as Parquet in the Hugging Face layout: `img{bytes, path}` and `label`."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

from learning.datasets.cache import cache_folder
from learning.datasets.dataset import Dataset
from learning.records import Integers
from mechanisms.atomic import replacing
from mechanisms.settings import SettingError

SHAPE = (3, 32, 32)
CLASSES = 10


def read_cifar(train: Path, test: Path) -> Dataset:
    """Read the labels. The images wait until they are needed."""
    return Dataset(
        shape=SHAPE,
        classes=CLASSES,
        targets=_labels(train),
        test_targets=_labels(test),
        read_inputs=lambda: (_images(train), _images(test)),
        white=255,
    )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            if not {"img.bytes", "label"} <= {column.path for column in file.schema}:
                raise ValueError("expected the columns img{bytes} and label")
            yield file
    except (OSError, ValueError, pa.ArrowException) as error:
        raise SettingError("dataset.path", f"cannot read {path}: {error}") from None


def _labels(path: Path) -> Integers:
    with _opened(path) as file:
        labels = np.asarray(file.read(["label"])["label"].to_pylist())
        if not len(labels) or not np.isin(labels, range(CLASSES)).all():
            raise ValueError("expected a label from 0 to 9 in every row")
    return labels.astype(np.int64)


def _images(path: Path) -> NDArray[np.uint8]:
    """Decoding takes seconds, so the pixels are kept on disk under the file's digest."""
    with path.open("rb") as source:
        digest = hashlib.file_digest(source, "sha256").hexdigest()
    kept = cache_folder() / "decoded" / f"{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(kept, allow_pickle=False))
    images = _decode(path)
    with suppress(OSError):  # A full or read-only cache only costs time.
        kept.parent.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as draft, draft.open("wb") as file:
            np.save(file, images)
    return images


def _decode(path: Path) -> NDArray[np.uint8]:
    with _opened(path) as file:
        encoded = file.read(["img.bytes"]).flatten()["img.bytes"].to_pylist()
        images = np.empty((len(encoded), *SHAPE), np.uint8)
        for row, content in enumerate(encoded):
            try:
                image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG"])
                if image.size != SHAPE[1:]:
                    raise ValueError
                images[row] = np.asarray(image.convert("RGB")).transpose(2, 0, 1)
            except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
                raise ValueError(f"row {row + 1} is not a whole 32x32 PNG or JPEG image") from None
    return images
