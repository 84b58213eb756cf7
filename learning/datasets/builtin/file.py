"""The settings of a user's own data file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from learning.datasets.dataset import Dataset
from learning.datasets.source import DataReader
from mechanisms.settings import SettingError
lazy from learning.datasets.own.reading import read_own

ColumnName = Annotated[str, Field(coerce_numbers_to_str=True)]


class OwnData(DataReader):
    """Your own samples, in a CSV, Excel, Parquet or NPZ file."""

    kind: Literal["file"] = "file"
    path: Path
    """The file, with one sample in each row."""
    label: ColumnName = "label"
    """The column (or NPZ array) that holds each sample's class, as text or a whole number."""
    classes: tuple[ColumnName, ...] | None = Field(default=None, min_length=2)
    """The labels, in the order of the model's outputs. By default, those in the file, sorted."""
    target: ColumnName | None = None
    """In place of `label`, for a regression: the column of real numbers to predict."""
    features: tuple[ColumnName, ...] | None = Field(default=None, min_length=1)
    """The columns (or NPZ arrays) that the model sees. By default, all the others."""
    ignore: tuple[ColumnName, ...] = ()
    """Columns to leave out of the default features, such as ids."""
    categories: tuple[ColumnName, ...] = ()
    """Features to one-hot encode although they hold numbers. Columns of words need no listing."""
    tokens: bool = False
    """Whether the features are token ids, which your own model gets as unscaled int64."""
    client: ColumnName | None = None
    """The column (or NPZ array) that names each sample's owner, for `partition: column`."""
    test_share: float | None = Field(default=None, gt=0, lt=1)
    """The share of the rows that is held out for testing; 0.2 unless there is a `test_path`."""
    test_path: Path | None = None
    """A second file with the same columns, which holds the test set."""

    @property
    def regression(self) -> bool:
        return self.target is not None

    @property
    def outcome(self) -> str:
        """The column to predict."""
        return self.label if self.target is None else self.target

    def files(self) -> list[Path]:
        return [self.path, *filter(None, [self.test_path])]

    def read(self) -> Dataset:
        return read_own(self)

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for key, clash, message in [
            ("target", self.regression and self.label != "label", "give a label or a target"),
            ("classes", self.regression and self.classes, "give classes or a target"),
            ("test_share", self.test_share and self.test_path, "give a share or a test_path"),
            ("categories", self.tokens and self.categories, "give categories or tokens"),
            ("ignore", self.features and self.ignore, "list the features or the columns to ignore"),
        ]:
            if clash:
                raise SettingError(key, f"{message}, not both")
        if self.test_path == self.path:
            raise SettingError(
                "test_path", "is the training file too; leave it out, to hold rows out"
            )
        return self
