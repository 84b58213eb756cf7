"""What the error models that train coalitions have in common."""

from dataclasses import replace

from abm.error_models.coalition_losses import CoalitionLosses
from abm.market.context import TaskContext
from abm.settings.limits import Rounds
from abm.settings.task import files_of
from learning.settings import Learning
from mechanisms import error
from mechanisms.settings import SettingError, faults_under
lazy from learning.check import check


class FromTraining(error.ErrorModel):
    """An error that is the test loss of a coalition's trained model."""

    needs_training = True
    rounds: Rounds | None = None
    """How long each coalition trains; by default the scenario's `rounds`."""
    learning: Learning | None = None
    """What each coalition trains; by default the task's `learning`. With this in its place, the
    run itself trains nothing."""

    def trials(self, context: error.HasSamples) -> CoalitionLosses:
        assert isinstance(context, TaskContext)
        if (learning := self.learning or context.task.learning) is None:
            raise SettingError("market.error", f"{self.kind} needs a `learning` section")
        task = context.task.model_copy(update={"learning": learning})
        return CoalitionLosses(replace(context, task=task), self.rounds or context.scenario.rounds)

    def check(self, context: error.HasSamples) -> None:
        devices = self.trials(context).context.population
        if self.learning is None:
            return
        with faults_under("market.error.learning"):
            check(self.learning, devices.clients(), validation=False)
        for file in files_of(self.learning):
            if not file.is_file():
                raise SettingError("market.error.learning", f"there is no file {file}")
