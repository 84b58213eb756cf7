"""Whether to train on the CPU or a GPU. Sizes decide and timings never do, so results repeat."""

import warnings
from functools import cache

import numpy as np
lazy import torch

from learning.faults import memory_errors
from learning.settings import Learning, OwnModel
from learning.shapes import plan
from mechanisms.parts import load_from_file
from mechanisms.settings import SettingError
lazy from learning.engine.gpu_check import disagreement
lazy from learning.engine.network import Network

TYPICAL_COHORT = 32
LEAST_STACKED_WORK = 10**8
LEAST_OWN_WORK = 10**7
"""The multiplications in one forward pass below which starting a GPU's kernels costs more than
they save. A built-in model's pass serves a whole cohort, and an own module's one client."""


def trains_on_gpu(settings: Learning, clients: int) -> bool:
    """Whether a run with this many clients will. It downloads nothing, and trains nothing."""
    if settings.device != "auto":
        return settings.device == "cuda"
    data = settings.dataset.outline()
    outputs = data.classes or 1
    if not isinstance(settings.model, OwnModel):
        layers = plan(settings.model, data.shape, outputs)
        return uses_gpu(settings, clients, layers.multiplications)
    if gpu_fault():
        return False
    sample = np.zeros((2, *data.shape), np.int64 if data.tokens else np.float32)
    targets = np.zeros(2, np.int64 if data.classes else np.float32)
    build = load_from_file(settings.model.kind)
    return Network(settings, sample, targets, outputs, clients, 0, build).device.type == "cuda"


def uses_gpu(settings: Learning, clients: int, multiplications: int) -> bool:
    """`multiplications` are those of the model on one sample. A small model imports no torch."""
    if settings.device == "cuda" and (fault := gpu_fault()):
        raise SettingError("device", f"{fault}; use `auto` or `cpu`")
    if settings.device != "auto":
        return settings.device == "cuda"
    work = multiplications * settings.batch_size
    if isinstance(settings.model, OwnModel):
        large = work >= LEAST_OWN_WORK
    else:
        large = work * min(clients, TYPICAL_COHORT) >= LEAST_STACKED_WORK
    return large and not gpu_fault() and _matches_cpu()


@cache
def _matches_cpu() -> bool:
    if fault := disagreement("cuda"):
        warnings.warn(f"training on the CPU and not the GPU, since {fault}", stacklevel=1)
    return fault is None


@cache
def gpu_fault() -> str | None:
    """Why torch cannot train on a GPU here, or None if it can."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA GPU here"
    # torch also calls a card available when it was built without kernels for it. A full card
    # is an error: to fall back on the CPU would let other programs change the result.
    try:
        with memory_errors(), warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
    except RuntimeError as error:
        return f"this build of torch cannot use the GPU ({str(error).splitlines()[0]})"
    return None
