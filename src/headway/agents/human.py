"""A person at the keyboard."""

from pathlib import Path
from tempfile import TemporaryDirectory

from headway.agents.attachment_folder import save_attachments
from headway.agents.keywords import describe_tools
from headway.core.context import Context
from headway.core.errors import Paused
from headway.core.records import Decision, Observation
from headway.tools.person import hear

# The journal's name for an action that was decided outside the episode.
INPUT = "input"
_HOW_TO_LEAVE = "Ctrl-D leaves, and `headway resume` goes on.\n"


class Human:
    """You, at the keyboard."""

    uses_model = False
    interactive = True

    def __init__(self) -> None:
        self._unseen: list[str] | None = None
        self._folder: TemporaryDirectory[str] | None = None

    async def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    async def act(self, observation: Observation, context: Context) -> Decision:
        if self._unseen is None:
            self._unseen = [context.instructions, describe_tools(context.tools), _HOW_TO_LEAVE]
        # A game that is resumed catches up unseen, so all of it is shown at the next real turn.
        unseen = self._unseen
        unseen.append(observation.text)
        if observation.attachments:
            self._folder = self._folder or TemporaryDirectory(prefix="headway-", ignore_cleanup_errors=True)
            paths = save_attachments(Path(self._folder.name), observation.step, observation.attachments)
            unseen += [f"Attached: {path}" for path in paths]
        prompt = f"{observation.step}> "

        async def ask() -> dict[str, str]:
            line = await hear("\n".join(filter(None, [*unseen, prompt])))
            unseen.clear()
            while line == "":
                line = await hear(prompt)
            if line is None:
                raise Paused("The input ended.")
            return {"action": line}

        decision = Decision(**await context.record_async(INPUT, ask))
        if unseen:
            unseen.append(f"{prompt}{decision.action}")
        return decision
