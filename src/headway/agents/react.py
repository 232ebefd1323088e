"""The default agent: think aloud, then act."""

from functools import cache
from pathlib import Path

from headway.agents.history import History
from headway.agents.replies import read_reply
from headway.core.context import Context
from headway.core.messages import Message
from headway.core.records import Decision, Observation, briefing

# What comes before the action where a grammar holds the reply. Small models ramble unless the
# thought is bounded, and "<" could open a reasoning block that is never closed.
_LEAD = "THOUGHT: [^\n<]{1,160}\nACTION: "
_KEPT_OF_UNREADABLE = 400


@cache
def default_prompt() -> str:
    return (Path(__file__).parent / "prompts" / "react.txt").read_text(encoding="utf-8").strip()


class React:
    """A model that replies with THOUGHT: and ACTION:."""

    uses_model = True

    def __init__(self, system_prompt: str | None = None) -> None:
        self._system_prompt = system_prompt or default_prompt()
        self._history: History | None = None

    async def act(self, observation: Observation, context: Context) -> Decision:
        if self._history is None:
            self._history = History(self._system_prompt, briefing(context.instructions, observation.text))
        else:
            self._history.add(observation.action, self._said, Message("user", observation.text))
        form = observation.form
        reply = await self._history.ask(context, form=form, lead=_LEAD if form else "")
        reading = read_reply(reply.text, form, cut_off=reply.finish == "length")
        # An invented observation is left out, or the model would go on to believe it.
        kept = reading.kept if reading.action else reading.kept[:_KEPT_OF_UNREADABLE]
        self._said: Message = reply.message if kept == reply.text.strip() else Message("assistant", kept)
        return Decision(reading.action, reading.thought or reply.reasoning or None, reading.problem)
