"""What each setting means, from the docstring under its field.

Pydantic can read these too, but only as each class is made, which slows every command's start.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def description_of(settings: type[BaseModel], name: str) -> str:
    """A setting's description, or nothing if it has none."""
    owner = next(cls for cls in settings.__mro__ if name in inspect.get_annotations(cls))
    return settings.model_fields[name].description or _docstrings(owner).get(name, "")


@cache
def _docstrings(cls: type) -> dict[str, str]:
    try:
        declared = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except OSError, TypeError, SyntaxError:  # Such as a class that was typed at a prompt.
        return {}
    assert isinstance(declared, ast.ClassDef)
    found = {}
    for pair in pairwise(declared.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found
