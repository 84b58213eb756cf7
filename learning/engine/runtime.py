"""Setting torch up for a spell of work, so that results repeat, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from learning.engine import openblas
from learning.engine.threads import ThreadPool
from learning.faults import memory_errors


@contextmanager
def computing(device: torch.device, *, own_module: bool = False) -> Iterator[ThreadPool]:
    """Take over the libraries' threads, or torch's settings for the GPU, for a while."""
    threads = torch.get_num_threads()
    # Overflow in a product is judged afterwards, by the weights.
    with memory_errors(), np.errstate(all="ignore"), ExitStack() as restore:
        openblas.use_one_thread(restore)
        if threads > 1:
            restore.callback(torch.set_num_threads, threads)
            torch.set_num_threads(1)
        if device.type == "cuda":
            _exact_on_cuda(restore, own_module=own_module)
        yield ThreadPool(threads if device.type == "cpu" else 1)


def _exact_on_cuda(restore: ExitStack, *, own_module: bool) -> None:
    """Full float32, where cuDNN would round to TF32, and kernels that sum in a fixed order."""
    restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
    if not own_module:
        return  # The built-in models use neither cuDNN nor any kernel whose order varies.
    restore.enter_context(
        torch.backends.cudnn.flags(True, benchmark=False, deterministic=True, allow_tf32=False)
    )
    if not torch.are_deterministic_algorithms_enabled():
        restore.callback(torch.use_deterministic_algorithms, False)
        # A layer that has no such kernel still runs, and torch's warning names it.
        torch.use_deterministic_algorithms(True, warn_only=True)
