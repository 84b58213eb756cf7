"""Calling the user's function, and checking what it made."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
lazy from torch.utils.flop_counter import FlopCounterMode

from learning.faults import memory_errors
from learning.models import Build, trainable
from mechanisms.settings import SettingError


@contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Report a failure in the user's code as a fault of the `model` setting."""
    try:
        with memory_errors():
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise SettingError("model", f"{doing} raised {type(error).__name__}: {error}") from error


@contextmanager
def attempt() -> Iterator[None]:
    """Pass over a quick way's failure. If the module is at fault, the plain way will say so."""
    try:
        with memory_errors():
            yield
    except MemoryError:
        raise
    except Exception:
        return


def own_module(build: Build, sample: Tensor, outputs: int) -> nn.Module:
    """Call the user's function, and try its module on a few samples."""
    shape = tuple(sample.shape[1:])
    with blamed(f"calling the function with shape={shape} and outputs={outputs}"):
        module: object = build(shape, outputs)
    if not isinstance(module, nn.Module):
        raise SettingError("model", f"expected a torch.nn.Module, not {type(module).__name__}")
    with blamed(f"running the module on a batch of shape {tuple(sample.shape)}"), torch.no_grad():
        result = module.float().eval()(sample.clone())  # This also gives lazy layers their size.
    got = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
    if got != (expected := (len(sample), outputs)):
        raise SettingError("model", f"the module returned {got}; expected the shape {expected}")
    if not trainable(module):
        raise SettingError("model", "the module has no parameters to train")
    if not all(isinstance(value, Tensor) for value in module.state_dict().values()):
        raise SettingError("model", "the module's state_dict must hold only tensors")
    saved = {id(value) for value in module.state_dict(keep_vars=True).values()}
    if not saved.issuperset(map(id, trainable(module))):
        raise SettingError("model", "the module's state_dict must hold all of its parameters")
    return module


def multiplications(module: nn.Module, sample: Tensor) -> int:
    """Those of the module's matrix products and convolutions, for each sample."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module.eval()(sample.clone())
    return int(counter.get_total_flops()) // (2 * len(sample))
