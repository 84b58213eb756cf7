"""The scenarios and sweeps that come with the package."""

from dataclasses import replace
from pathlib import Path

from mechanisms.parts import did_you_mean
from scenarios.files.document import Document, InputError

BUNDLED = Path(__file__).parents[1] / "bundled"


def bundled(noun: str = "scenario") -> dict[str, Path]:
    """The files of the bundled scenarios, or of the sweeps, by name."""
    folder = BUNDLED / "sweeps" if noun == "sweep" else BUNDLED
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda p: p.stem)}


def located(source: str | Path, noun: str, folder: Path = Path()) -> Path:
    """The user's file of this name, or else the bundled one."""
    if (path := folder / source).is_file():
        return path
    if str(source) in (files := bundled(noun)):
        return files[str(source)]
    if not path.exists():
        hint = did_you_mean(str(source), list(files))
        raise InputError(f"{path} is neither a file nor a bundled {noun}; {hint}")
    return path


def document_at(path: Path) -> Document:
    """A file's settings. Messages call a bundled one by its name, as the user did."""
    document = Document.read(path)
    return replace(document, name=path.stem) if path.is_relative_to(BUNDLED) else document


def heading(path: Path) -> str:
    """What a bundled file says of itself."""
    return path.read_text("utf-8").partition("\n")[0].lstrip("# ")
