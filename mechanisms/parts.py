"""The one resolver from a `kind` to its class: built in, entry point, or `file.py:Name`."""

import hashlib
import inspect
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mechanisms.settings import Part, Settings

FAMILIES: dict[str, Family[Any]] = {}
"""Every family, by the key under which a scenario names its part."""

_MOST_LISTED, _MOST_SUGGESTED = 30, 4
_SLIP = 0.75
"""The least likeness of a slip: one wrong letter in four. Below it lie other words."""
_GIVEN: dict[str, type] = {}
"""Classes that this process was handed as objects, and that no other could find."""


@dataclass(frozen=True)
class Family[P: Part]:
    """All the kinds of one pluggable part."""

    name: str
    base: type[P]
    homes: tuple[str, ...]
    """The modules and packages that hold its built-in kinds."""
    default: str | None = None
    plural: str | None = None
    """Names its entry-point group, `flabm.PLURAL`, where an `s` would not do."""
    unlisted: tuple[tuple[str, str], ...] = ()
    """Kinds that no menu offers, since they need a file from the user, each with `module:Name`."""

    def __post_init__(self) -> None:
        FAMILIES[self.name] = self

    @cached_property
    def builtin(self) -> dict[str, type[P]]:
        modules = [import_module(home) for home in self.homes]
        for package in [module for module in modules if hasattr(module, "__path__")]:
            found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
            modules += [import_module(module.name) for module in found]
        classes = (cls for module in modules for cls in vars(module).values() if self._has(cls))
        return dict(sorted({cls.model_fields["kind"].default: cls for cls in classes}.items()))

    @cached_property
    def shipped(self) -> dict[str, type[P]]:
        """The built-in kinds, and those that need a file."""
        return self.builtin | {kind: self.resolve(kind) for kind, _ in self.unlisted}

    @cached_property
    def installed(self) -> EntryPoints:
        return entry_points(group=f"flabm.{self.plural or self.name + 's'}")

    def kinds(self) -> list[str]:
        """The kinds that need no path."""
        return sorted({*self.builtin, *self.installed.names})

    def finds(self, part: P) -> bool:
        """Whether the kind of this part is a word that leads to its very class."""
        known = part.kind in {*self.kinds(), *dict(self.unlisted)}
        return known and self.resolve(part.kind) is type(part)

    def descriptions(self) -> dict[str, str]:
        """Each kind's docstring; for an installed plug-in, where it comes from."""
        installed = {entry.name: f"Installed: {entry.value}" for entry in self.installed}
        return installed | {kind: inspect.getdoc(cls) or kind for kind, cls in self.shipped.items()}

    def resolve(self, kind: str) -> type[P]:
        """The class of a kind."""
        if known := self.builtin.get(kind):
            return known
        if file_of(kind) or kind in _GIVEN:
            found = class_named(kind)
        elif home := dict(self.unlisted).get(kind):
            found = pkgutil.resolve_name(home)
        elif kind in self.installed.names:
            found = _load_entry(self.installed[kind])
        else:
            raise ValueError(self._unknown(kind))
        if not self._has(found):
            raise ValueError(self._unfit(kind, found))
        result: type[P] = found
        return result

    def parse(self, typed: Any) -> P:
        """The part that a scenario describes: a word, a mapping with a `kind`, or an object."""
        if inspect.isclass(typed):
            if not self._has(typed):
                raise ValueError(self._unfit(typed.__name__, typed))
            typed = typed()
        if isinstance(typed, self.base):
            return typed.model_copy(update={"kind": self._kind_of(typed)})
        settings = {"kind": typed} if isinstance(typed, str) else typed
        kind = settings.get("kind", self.default) if isinstance(settings, dict) else None
        if not isinstance(kind, str):
            raise ValueError(f"expected one of {', '.join(self.kinds())}, alone or as a `kind`")
        own = {key: value for key, value in settings.items() if key != "kind"}
        cls = self.resolve(kind)
        try:
            part = cls.model_validate(own)
        except ValueError:
            raise
        except Exception as error:
            fault = failure_in(source_of(cls), error)
            raise ValueError(f"{kind} failed on its settings: {fault}") from error
        # A plug-in goes by the name that finds it again, whatever it calls itself.
        return part.model_copy(update={"kind": kind})

    def _kind_of(self, part: P) -> str:
        """A name that finds the object's own class again, and never the one that it extends."""
        return part.kind if file_of(part.kind) or self.finds(part) else name_of(type(part))

    def _unknown(self, kind: str) -> str:
        if kind.endswith(".py"):
            return f"name the class too, as in {kind}:Name"
        if Path(kind).suffix.islower():  # A file, since a class's name has a capital.
            paths = {name: cls.model_fields.get("path") for name, cls in self.shipped.items()}
            readers = (name for name, path in paths.items() if path and path.is_required())
            hint = "".join(
                f"To read it, write {{kind: {name}, path: {kind}}}. " for name in readers
            )
            return f"{kind!r} is a file, and not a kind. {hint}Your own code is file.py:Name."
        if "." in kind:
            return f"cannot find {kind!r}; save the class in a file, and name it as file.py:Name"
        hint = did_you_mean(kind, self.kinds())
        if homes := [f"`{key}`" for key, family in FAMILIES.items() if kind in family.kinds()]:
            hint = f"it belongs under {' or '.join(homes)}. Here, use {', '.join(self.kinds())}."
        return f"unknown {self.name} {kind!r}; {hint} Your own is file.py:Name."

    def _unfit(self, name: str, found: Any) -> str:
        if inspect.isclass(found) and issubclass(found, self.base):
            return f"{name} must define {', '.join(sorted(found.__abstractmethods__))}"
        return f"{name} must be a subclass of {self.base.__name__}"

    def _has(self, cls: Any) -> bool:
        return inspect.isclass(cls) and issubclass(cls, self.base) and not inspect.isabstract(cls)


def parts_in(settings: object) -> Iterator[Part]:
    """The pluggable parts among these settings, at any depth."""
    if isinstance(settings, Part) and any(isinstance(settings, f.base) for f in FAMILIES.values()):
        yield settings
    if isinstance(settings, Settings | tuple):
        for inner in settings if isinstance(settings, tuple) else vars(settings).values():
            yield from parts_in(inner)


def did_you_mean(word: str, known: Sequence[str]) -> str:
    """A sentence with the known word that this is a slip for or a part of, or else with all."""
    typed, folded = word.casefold(), {name.casefold(): name for name in known}
    near = get_close_matches(typed, folded, n=1, cutoff=_SLIP) or [
        name
        for name in folded
        if sorted(name) == sorted(typed) or typed in re.split(r"[-_.]", name)
    ]
    if 0 < len(near) <= _MOST_SUGGESTED:
        return f"did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    listed = ", ".join([*known[:_MOST_LISTED], *["..."] * (len(known) > _MOST_LISTED)])
    return f"expected one of {listed}." if known else "expected nothing here."


def file_of(kind: str) -> Path | None:
    """The file of a `file.py:Name` kind."""
    path = kind.rpartition(":")[0]
    return Path(path) if path.endswith(".py") else None


def name_of(cls: type) -> str:
    """A name that `class_named` finds again: `file.py:Name`, where the class has such a home."""
    module = sys.modules.get(cls.__module__)
    lone_file = cls.__module__ != "__main__" and not getattr(module, "__package__", None)
    if lone_file and source_of(cls) and getattr(module, cls.__qualname__, None) is cls:
        return f"{Path(source_of(cls)).absolute()}:{cls.__name__}"
    _GIVEN[name := f"{cls.__module__}.{cls.__qualname__}"] = cls
    return name


def class_named(name: str) -> Any:
    if name in _GIVEN:
        return _GIVEN[name]
    if not file_of(name):
        raise ValueError(f"cannot find {name!r}; save the class in a file, and name file.py:Name")
    return load_from_file(name)


def load_from_file(kind: str) -> Any:
    """The object that `file.py:Name` names."""
    path, _, name = kind.rpartition(":")
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    module = _run_file(path, source)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
        raise ValueError(f"{path} defines no {name!r}; {did_you_mean(name, own)}")
    return getattr(module, name)


@cache
def _run_file(path: str, source: bytes) -> ModuleType:
    # Named by content: an edited file is run anew, and one called mechanisms.py shadows nothing.
    name = f"flabm_plugin_{hashlib.sha256(path.encode() + source).hexdigest()[:16]}"
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, SourceFileLoader(name, path)))
    module.__file__ = path
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load {path}: {failure_in(path, error)}") from error
    return module


def _load_entry(entry: EntryPoint) -> Any:
    try:
        return entry.load()
    except Exception as error:
        raise ValueError(f"cannot load {entry.value}: {type(error).__name__}: {error}") from error


def source_of(cls: type) -> str:
    """The file that defines a class; empty for one that was typed into a notebook."""
    return getattr(sys.modules.get(cls.__module__), "__file__", None) or ""


def failure_in(path: str, error: BaseException) -> str:
    """An exception in words, with the last line of this file that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    where = "".join(f"\n  {path}, line {f.lineno}, in {f.name}: {f.line}" for f in frames[-1:])
    return f"{type(error).__name__}: {error}{where}"
