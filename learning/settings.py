"""The `learning` block of a scenario."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag


def _refuse_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _spell_out(value: Any) -> Any:
    return {"kind": value} if isinstance(value, str) else value


Count = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_refuse_truth)]
Width = Annotated[int, Field(ge=1, le=100_000), BeforeValidator(_refuse_truth)]
Number = Annotated[float, BeforeValidator(_refuse_truth)]


class Part(BaseModel):
    """Settings that are checked once and never change."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Source(Part):
    """Where the samples come from."""

    def files(self) -> list[Path]:
        """The user's local files that the data set reads."""
        return []


class Digits(Source):
    """The 1,797 handwritten 8x8 digits that come with scikit-learn."""

    kind: Literal["digits"] = "digits"


class Images(Source):
    """MNIST, Fashion-MNIST or CIFAR-10, from a folder or a checked download."""

    kind: Literal["mnist", "fashion-mnist", "cifar10"]
    path: Path | None = None
    """The folder that holds the files. Without it, they are downloaded once."""

    def files(self) -> list[Path]:
        return [] if self.path is None else self.files_in(self.path)

    def files_in(self, folder: Path) -> list[Path]:
        """The files under their official names, or under the other usual ones if those exist."""
        if self.kind == "cifar10":
            names = [(f"{s}-00000-of-00001.parquet", f"{s}.parquet") for s in ("train", "test")]
            spellings: list[tuple[str, ...]] = [*names]
        else:
            spellings = [
                (f"{s}-{part}-{idx}-ubyte.gz", f"{s}-{part}-{idx}-ubyte", f"{s}-{part}.{idx}-ubyte")
                for s in ("train", "t10k")
                for part, idx in (("images", "idx3"), ("labels", "idx1"))
            ]
        return [
            folder / next((name for name in usual if (folder / name).is_file()), usual[0])
            for usual in spellings
        ]


class OwnData(Source):
    """Your own labelled samples, in a CSV, TSV, Parquet or NPZ file."""

    kind: Literal["file"] = "file"
    path: Path
    """The file, with one sample in each row."""
    label: str = "label"
    """The column (or NPZ array) that holds each sample's class, as text or a whole number."""
    features: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The columns (or NPZ arrays) that the model sees. By default, all the others."""
    client: str | None = None
    """The column (or NPZ array) that names each sample's owner, for `partition: column`."""
    test_share: Number = Field(default=0.2, gt=0, lt=1)
    """The share of the rows that is held out for testing."""

    def files(self) -> list[Path]:
        return [self.path]


class StudentTeacher(Source):
    """Synthetic linear regression, the setting in which SEMTS derives its equation 3."""

    kind: Literal["student-teacher"] = "student-teacher"
    features: Count = Field(default=10, ge=2, le=2000)
    """d: the teacher's number of coefficients, of which one is the intercept."""
    noise_variance: Number = Field(default=1.0, ge=0)
    """gamma^2: the variance of the noise on each training target."""
    client_variance: Number = Field(default=0.0, ge=0)
    """sigma^2: the mean squared distance of a device's own teacher from the common one."""


class Iid(Part):
    """Every shard is a uniform draw from the training set."""

    kind: Literal["iid"] = "iid"


class Dirichlet(Part):
    """Every device draws its own mix of classes from a Dirichlet distribution."""

    kind: Literal["dirichlet"] = "dirichlet"
    alpha: Number = Field(default=0.5, ge=1e-6, le=1e9)
    """The concentration on each class: near 0, one class a device; large, close to IID."""


class Classes(Part):
    """Every device holds a set number of classes."""

    kind: Literal["classes"] = "classes"
    classes: Annotated[
        Annotated[Count, Tag("number")] | Annotated[dict[str, Count], Tag("groups")],
        Discriminator(lambda value: "groups" if isinstance(value, dict) else "number"),
    ] = 2
    """How many classes a device holds: one number, or one for each group by its name."""


class Column(Part):
    """Every device holds the rows that `dataset.client` gives to it."""

    kind: Literal["column"] = "column"


class Logistic(Part):
    """One linear layer: multinomial logistic regression, or least squares on real targets."""

    kind: Literal["logistic"] = "logistic"
    init: Literal["random", "zeros"] = "random"
    """The first weights: PyTorch's usual draw, or all zero."""


class Mlp(Part):
    """Dense layers with ReLU between them."""

    kind: Literal["mlp"] = "mlp"
    hidden: tuple[Width, ...] = Field(default=(200,), min_length=1, max_length=100)
    """The width of each hidden layer."""


class Cnn(Part):
    """Two 5x5 convolutions, each with 2x2 max pooling and ReLU, then two dense layers."""

    kind: Literal["cnn"] = "cnn"
    channels: tuple[Width, Width] = (8, 16)
    """The channels of the two convolutions."""
    hidden: tuple[Width, ...] = Field(default=(64,), max_length=100)
    """The width of each hidden dense layer."""


class Lenet(Part):
    """LeNet-5 with ReLU and max pooling: two convolutions, then three dense layers."""

    kind: Literal["lenet"] = "lenet"


class OwnModel(Part):
    """Any `torch.nn.Module`, made by a function in your file."""

    kind: str = Field(pattern=r"\.py:\w+$")
    """`file.py:name` of a function `(shape, outputs) -> torch.nn.Module`."""


class FedAvg(Part):
    """Plain local SGD, then an average (McMahan et al., 2017)."""

    kind: Literal["fedavg"] = "fedavg"


class FedProx(Part):
    """FedAvg with mu / 2 |w - w0|^2 added to each local loss (Li et al., 2020)."""

    kind: Literal["fedprox"] = "fedprox"
    mu: Number = Field(default=0.01, ge=0)
    """The strength of the pull towards w0, the model that the device was sent."""


def _model_tag(value: Any) -> str | None:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    if not isinstance(kind, str):
        return None
    return "file.py:make_model" if ".py" in kind else kind


_WORD = BeforeValidator(_spell_out)
DataSettings = Annotated[Digits | Images | OwnData | StudentTeacher, Discriminator("kind"), _WORD]
Partition = Annotated[Iid | Dirichlet | Classes | Column, Discriminator("kind"), _WORD]
Algorithm = Annotated[FedAvg | FedProx, Discriminator("kind"), _WORD]
Architecture = Annotated[
    Annotated[Logistic, Tag("logistic")]
    | Annotated[Mlp, Tag("mlp")]
    | Annotated[Cnn, Tag("cnn")]
    | Annotated[Lenet, Tag("lenet")]
    | Annotated[OwnModel, Tag("file.py:make_model")],
    Discriminator(_model_tag),
    _WORD,
]


class Learning(Part):
    """What the devices train, on which data, and how their updates are averaged."""

    dataset: DataSettings = Digits()
    """The samples to train and test on."""
    standardise: bool = True
    """Give each channel or column mean 0 and variance 1. If false, pixels lie in [0, 1]."""
    validation: Count = 1000
    """Training samples held out if something needs them; at most a tenth of the training set."""
    reuse: bool = False
    """Let shards overlap when the devices want more samples than exist."""
    partition: Partition = Iid()
    """How the training set is dealt to the devices."""
    model: Architecture = Logistic()
    """The network that is trained."""
    algorithm: Algorithm = FedAvg()
    """The rule for local training."""
    weighting: Literal["samples", "uniform", "all-devices"] = "samples"
    """Updates count by their samples, equally, or equally with the absent ones as unchanged."""
    local_steps: Count = 10
    """SGD steps in one unit of work, at a compute capacity of 1."""
    batch_size: Count = 32
    """Samples in each SGD step. A device that has fewer uses all of its own."""
    learning_rate: Number = Field(default=0.1, gt=0, le=1e9)
    """The SGD step size."""
    decay: Literal["none", "inverse"] = "none"
    """`inverse` divides the learning rate by the round's number."""
    edge_rounds: Count = Field(default=1, le=10_000)
    """How often a station averages in one round. A device's steps are split over these."""
    evaluate_every: Count = 1
    """Rounds between tests of the model. The last round is always tested."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes a CUDA GPU if there is one."""
