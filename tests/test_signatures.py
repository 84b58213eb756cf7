"""`help`, notebooks and Mesa read signatures, which evaluates their annotations."""

import inspect
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = {
    "dashboard": "solara",
    "deployment": "flwr",
    "environments": "gymnasium",
    "cluster": "distributed",
    "remote": "distributed",
}
APART = {"__main__"} | {part for part, library in EXTRAS.items() if not find_spec(library)}


def callables_of(module):
    for each in list(vars(module).values()):
        defined = inspect.isfunction(each) or inspect.isclass(each)
        if defined and each.__module__ == module.__name__:
            yield from filter(inspect.isfunction, [each, *vars(each).values()])


@pytest.mark.parametrize("package", ["abm", "learning", "mechanisms", "scenarios"])
def test_every_annotation_names_something_that_exists(package):
    files = (file.relative_to(ROOT).with_suffix("") for file in (ROOT / package).rglob("*.py"))
    names = [".".join(file.parts) for file in files if APART.isdisjoint(file.parts)]
    modules = [import_module(name.removesuffix(".__init__")) for name in names]
    assert [inspect.signature(each) for module in modules for each in callables_of(module)]
