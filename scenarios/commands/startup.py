"""A quicker start for a process of our own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_YOUNG_OBJECTS = 50_000
"""Between collections. Drawing makes millions, which nearly all die by themselves."""


@contextmanager
def importing(*, mesa: bool = False) -> Iterator[None]:
    """Libraries' objects live for ever, so keep the collector from walking them again and again."""
    gc.disable()
    try:
        if mesa:
            _import_mesa()
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()


def _import_mesa() -> None:
    """Its spaces, which we never use, would load networkx and half of SciPy."""

    def can_wait(importer: str | None, name: str, *_: object) -> bool:
        return str(importer).startswith("mesa.") and name.startswith(("networkx", "scipy"))

    mode, chooser = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(can_wait)
    sys.set_lazy_imports("all")
    try:
        import_module("mesa")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chooser)
