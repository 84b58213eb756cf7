"""A run that nobody looks at until it has ended."""

import pyarrow as pa

from abm.model import FederatedModel
from scenarios.runs.tables import Recorder


def play_unwatched(model: FederatedModel, *, devices: bool = True) -> dict[str, pa.Table]:
    """Play a model to its end, and give its tables. `devices=False` spares the largest one."""
    trainings = {each.task.name: each.training for each in model.macro_stations if each.training}
    for training in trainings.values():
        training.postpones = not model.roster.own  # A user's agent may look at anything.
    recorder, untimed = Recorder(model, devices=devices), []
    while model.running:
        for entry in model.play_round():
            recorder.add(entry)
            if entry.train_seconds is None and entry.task in trainings:
                untimed.append(entry.row)
    for training in trainings.values():
        training.postpones = False
    # The last round is always tested, so all have been trained by now.
    for row in untimed:
        row["train_seconds"] = trainings[row["task"]].postponed_seconds[row["round"]]
    return recorder.take()
