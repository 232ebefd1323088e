"""The default agent: think aloud, then act."""

from headway.agents.history import KEPT_OF_UNREADABLE, History
from headway.agents.keywords import ONLY_THE_FIRST, describe_tools, form_with_tools
from headway.agents.prompt_files import prompt
from headway.agents.replies import read_reply
from headway.core.context import Context, action_is_answer
from headway.core.messages import Message
from headway.core.records import Decision, Observation, briefing

# What comes before the action where a grammar holds the reply. Small models ramble unless the
# thought is bounded, and "<" could open a reasoning block that is never closed.
_LEAD = "THOUGHT: [^\n<]{1,160}\nACTION: "


class React:
    """A model that replies with THOUGHT: and ACTION:."""

    uses_model = True
    default_prompt = prompt("react")

    def __init__(self, system_prompt: str | None = None) -> None:
        self._system_prompt = system_prompt or self.default_prompt
        self._history: History | None = None
        self._dropped = False

    async def act(self, observation: Observation, context: Context) -> Decision:
        if self._history is None:
            rules = context.instructions
            if context.tools:
                rules = briefing(
                    rules, prompt("react_tools").replace("{tools}", describe_tools(context.tools))
                )
            task = briefing(rules, observation.text)
            self._history = History(self._system_prompt, task, observation.attachments)
        else:
            told = f"{observation.text}\n{ONLY_THE_FIRST}" if self._dropped else observation.text
            heard = Message("user", told, attachments=observation.attachments)
            self._history.add(observation.action, self._said, heard)
        form = observation.form
        if form and context.tools:
            form = form_with_tools(observation, context.tools)
        reply = await self._history.ask(context, form=form, lead=_LEAD if form else "")
        cut_off = reply.finish == "length"
        reading = read_reply(reply.text, form, cut_off, context.tools, action_is_answer(context))
        self._dropped = reading.dropped
        # An invented observation is left out, or the model would go on to believe it.
        kept = reading.kept if reading.action else reading.kept[:KEPT_OF_UNREADABLE]
        self._said: Message = reply.message if kept == reply.text.strip() else Message("assistant", kept)
        return Decision(
            reading.action, reading.thought or reply.reasoning or reply.error or None, reading.problem
        )
