"""The baseline that any agent should beat."""

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.core.records import Observation


class RandomAgent:
    """Picks valid actions at random."""

    blocking = False
    uses_model = False

    def act(self, observation: Observation, context: Context) -> str:
        if observation.form is None:
            raise UsageError("The agent random needs the task to state an action_form at every step.")
        return observation.form.sample(context.random)
