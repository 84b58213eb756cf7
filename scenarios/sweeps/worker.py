"""A worker process: a line of JSON brings a batch, and one takes back each run."""

import json
import os
import threading
import traceback
from queue import SimpleQueue
from typing import IO

from scenarios.commands.startup import importing

CANNOT_START = 78
"""The exit status of a worker that no run is to blame for."""


def serve() -> None:
    """Play batches until the parent closes the pipe, or dies."""
    # The pipes become private, so that a plug-in may print.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "fork"):  # A plug-in's fork that kept the pipe would hide this process's end.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno(), inheritable=False))
    batches: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, batches), daemon=True).start()

    try:
        with importing(mesa=True):
            from scenarios.sweeps.dispatch import Job
            from scenarios.sweeps.jobs import play
    except Exception:
        traceback.print_exc()
        os._exit(CANNOT_START)

    def reply(line: str) -> None:
        try:
            replies.write(f"{line}\n".encode())
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    while True:
        reply("")  # An empty line asks for the next batch.
        jobs, homes = json.loads(batches.get())
        for run in play([Job(*job) for job in jobs], homes):
            reply(json.dumps(run.to_json()))


def _listen(requests: IO[bytes], batches: SimpleQueue[bytes]) -> None:
    """On a thread, so that the process ends with its parent even in the middle of a long run."""
    try:
        for line in requests:
            batches.put(line)
    finally:
        os._exit(0)
