"""An agent that keeps a plan, and asks its model when a task fails, there is news, or the plan runs out."""

from __future__ import annotations

import re
from collections import deque

from headway.agents.keywords import called_tool, describe_tools, form_with_tools
from headway.agents.plans import AGAIN, Item, Plan
from headway.agents.prompt_files import PROMPTS, prompt
from headway.agents.tidying import tidy
from headway.core.attachments import Attachment
from headway.core.context import Context, action_is_answer, add_detail, task_of
from headway.core.errors import ContextOverflow, ModelError
from headway.core.forms import Form, allowed, excluding
from headway.core.messages import Message
from headway.core.records import IMPOSED, Decision, Observation, briefing
from headway.tasks.outlook import Outlook, WithOutlook
from headway.wire.reasoning import split_reasoning

_TRIES = 3
_WAIT = "wait()"
_MOST_TASKS = 20
_MOST_DONE_SHOWN = 60
# The attachments of the opening are sent, and those of this many of the latest steps that had any.
_MOST_STEPS_ATTACHED = 4
_HOW_TO_REPEAT = f' If one must really be done once more, write "{AGAIN}" before it.'
_CALL = re.compile(r"\w+\(.*\)\.?")
_LEADING_CALL = re.compile(r"(?:(?:first|then|next|now|finally) )?`?(\w+\([^()]*\))", re.IGNORECASE)
_TALK = re.compile(r"(?:sure|okay|certainly|here is|here's|my plan)\b", re.IGNORECASE)
_LIST_MARK = re.compile(r"^\s*(?:[-*•]\s|\d{1,2}[.)]\s|(?:plan|action|task ?\d*):)\s*", re.IGNORECASE)


class Planner:
    """A model that writes a plan of actions, and plans again when one fails."""

    uses_model = True
    default_prompt = prompt("planner")

    def __init__(self, system_prompt: str | None = None) -> None:
        self._system_prompt = system_prompt or self.default_prompt
        self._plan = Plan()
        self._issued: Item | None = None
        self._opening: str | None = None
        self._first_attachments: tuple[Attachment, ...] = ()
        self._later_attachments: deque[tuple[Attachment, ...]] = deque(maxlen=_MOST_STEPS_ATTACHED)
        self._view = ""
        self._results: tuple[str, ...] = ()
        self._thought: str | None = None
        self._outlook: Outlook | None = None
        self._shown_lines: list[str] = []
        self._view_when_waiting: str | None = None

    async def act(self, observation: Observation, context: Context) -> Decision:
        plan, self._thought = self._plan, None
        failure = self._hear(observation, context)
        has_news = self._look(context)
        await self._drop_finished(context)
        failure = failure or self._foreseen_failure()
        if failure or has_news or not plan.can_go_on:
            if not failure and plan.waiting and not plan.can_go_on:
                failure = f"{plan.waiting[0].action} failed: {plan.failed[plan.waiting[0]]}"
            proposed = await self._replan(observation, context, failure)
            plan.put_first(proposed or [item for item in plan.waiting if item not in plan.failed])
            await self._drop_finished(context)
            if not plan.can_go_on:
                add_detail(context, "plan", plan.actions())
                return Decision(None, self._thought, "The plan had no task that is still to be done.")
        self._issued = plan.waiting[0]
        self._view_when_waiting = self._view if self._issued.key == _WAIT else None
        add_detail(context, "plan", plan.actions())
        return Decision(self._issued.action, self._thought)

    def _hear(self, observation: Observation, context: Context) -> str | None:
        """Enter the answer in the plan. If the task failed, say how."""
        answer = observation.text.removesuffix(observation.view).strip()
        if not observation.stuck:  # A refusal is within one turn, and comes with no view.
            if observation.view != self._view:  # Somebody else may have cleared the way.
                self._plan.failed.clear()
            self._view, self._results = observation.view, observation.results
        if self._opening is None:
            self._opening, self._first_attachments = answer, observation.attachments
        elif observation.attachments:
            self._later_attachments.append(observation.attachments)
        item, self._issued = self._issued, None
        if observation.action is None:
            return None
        if item is None or item.action != observation.action:  # A fork has put an action in its place.
            if item:  # Its own was taken before that, and answered first.
                missed, _, rest = answer.partition(f"\n{IMPOSED}")
                self._plan.finish(item, missed)
                answer = rest.partition("\n")[2]
            item = Item.of(observation.action)
            self._plan.waiting.insert(0, item)
        if observation.valid:
            self._plan.finish(item, answer)
            return None
        self._plan.fail(item, answer)
        return f"{item.action} failed: {answer}"

    def _look(self, context: Context) -> bool:
        """Whether it has heard something new, or has another goal."""
        before, now = self._outlook, outlook_of(context)
        self._outlook = now
        if not (before and now):
            return False
        if now.instructions != before.instructions:
            self._plan.waiting.clear()
            self._plan.aside.clear()
        return (now.instructions, now.heard) != (before.instructions, before.heard)

    def _foreseen_failure(self) -> str | None:
        """No step is spent on an action that the task says would fail."""
        plan = self._plan
        if not (plan.can_go_on and (reason := self._why_not(plan.waiting[0]))):
            return None
        plan.fail(item := plan.waiting[0], reason)
        return f"{item.action} failed: {reason}"

    def _why_not(self, item: Item) -> str | None:
        """A tool's call has no brackets, and is not the task's to judge."""
        return self._outlook.why_not(item.action) if self._outlook and _CALL.fullmatch(item.action) else None

    async def _drop_finished(self, context: Context) -> None:
        """Only at the front: a walk that is done now may be needed again after the tasks before it."""
        for items in (self._plan.waiting, self._plan.aside):
            while items and await self._is_finished(items[0], context):
                self._plan.finish(items[0])

    async def _is_finished(self, item: Item, context: Context) -> bool:
        told = await _is_done(context, item.action)
        return self._plan.was_done(item) and not item.again if told is None else told

    async def _replan(self, observation: Observation, context: Context, failure: str | None) -> list[Item]:
        """The tasks to put first, from the first that is not finished."""
        plan = self._plan
        form = observation.form
        if form and context.tools:
            form = form_with_tools(observation, context.tools)
        unwanted = [item.action for item, _ in plan.done if await self._is_finished(item, context)]
        unwanted += [item.action for item in plan.failed]
        if self._view == self._view_when_waiting and self._outlook:  # Or all might wait for ever.
            unwanted.append(_WAIT)
        remark = ""
        for _ in range(_TRIES):
            if self._outlook and not context.tools:
                held = _possible(self._outlook, [*unwanted, *observation.stuck])
                if held is None:
                    plan.failed.pop(Item.of(_WAIT), None)
                    return [Item.of(_WAIT)]
            else:
                held = _without(form, unwanted)
            reply = await self._ask(context, failure, remark, held)
            written = self._read(reply, form, context)
            fresh = list(written)
            while fresh and (fresh[0] in plan.failed or await self._is_finished(fresh[0], context)):
                del fresh[0]
            if fresh and (reason := self._why_not(fresh[0])):
                failure, remark = f"{fresh[0].action} failed: {reason}", ""
                plan.put_first(fresh)
                plan.fail(fresh[0], reason)
                continue
            if fresh and fresh[0].action not in observation.stuck:
                return fresh
            unwanted += [item.action for item in written]
            remark = (
                f"Already done or tried: {', '.join(item.action for item in written)}. Plan something else."
                + (_HOW_TO_REPEAT if await _is_done(context, written[0].action) is None else "")
                if written
                else "Write only actions, one a line."
            )
        return []

    async def _ask(self, context: Context, failure: str | None, remark: str, form: Form | None) -> str:
        tools = context.tools and prompt("react_tools").replace("{tools}", describe_tools(context.tools))
        rules = self._outlook.instructions if self._outlook else context.instructions
        system = briefing(self._system_prompt, briefing(rules, tools or ""))
        # A model that needs a grammar also fills a longer plan with nonsense, which would never leave it.
        most = 1 if failure or action_is_answer(context) or (self._outlook and not tools) else 2
        shown = _MOST_DONE_SHOWN
        while True:
            messages = [
                Message("system", system),
                *PROMPTS.examples("planner_examples"),
                self._situation(failure, remark, shown),
            ]
            try:
                reply = await context.ask_async(messages, form=form, most_actions=most)
            except ContextOverflow as overflow:
                if not shown:
                    raise ModelError(f"The task does not fit in the model's context. {overflow}") from None
                shown = min(shown, len(self._plan.done)) // 2
            else:
                return reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text

    def _situation(self, failure: str | None, remark: str, shown: int) -> Message:
        done = self._plan.done[max(len(self._plan.done) - shown, 0) :]
        if self._view:  # It says how things stand, so what was done would only distract.
            past = [f"RESPONSE {text}" for text in self._results]
        else:
            past = [self._opening or "", *(f"Done: {item.action} -> {answer}" for item, answer in done)]
        waiting = ", ".join(item.action for item in self._plan.waiting if item not in self._plan.failed)
        question = "What must you do first?" if failure else "What do you do next?"
        lines = [
            *past,
            self._in_steady_order(self._view),
            waiting and f"Planned for later: {waiting}",
            failure,
            remark,
            question,
        ]
        later = list(self._later_attachments)[-max(shown, 1) :]
        attachments = [*self._first_attachments, *(one for step in later for one in step)]
        return Message("user", "\n".join(filter(None, lines)), attachments=attachments)

    def _in_steady_order(self, view: str) -> str:
        """The lines that it has been shown before come first, so that a model's cache holds for them."""
        if self._outlook is None:
            return view
        *lines, last = view.split("\n")
        self._shown_lines = [*dict.fromkeys([*(one for one in self._shown_lines if one in lines), *lines])]
        return "\n".join([*self._shown_lines, last])

    def _read(self, reply: str, form: Form | None, context: Context) -> list[Item]:
        text, reasoning = split_reasoning(reply)
        self._thought = reasoning or None
        if action_is_answer(context) and text and not called_tool(_LIST_MARK.sub("", text), context.tools):
            return [Item.of(text)]
        lines = [_LIST_MARK.sub("", line).strip() for line in text.splitlines()]
        kept = [line for line in lines if line and not line.startswith("```") and line[-1] != ":"]
        written = [Item.of(part) for line in kept for part in _parts(line, form)]
        items = [Item.of((f"{AGAIN} " if item.again else "") + tidy(item.action, form)) for item in written]
        # A call that is not of the form may still be understood. A sentence beside real actions is talk.
        actions = [
            item for item in items if form and (form.fits(item.action) or _CALL.fullmatch(item.action))
        ]
        return (actions or [item for item in items if not _TALK.match(item.action)] or items)[:_MOST_TASKS]


def _parts(line: str, form: Form | None) -> list[str]:
    """Several actions on one line, or one with a few words around it, where the form shows that."""
    parts = re.split(r"\s*(?:[,;](?: then)?|->| then )\s*(?![^()]*\))", line[:2000])
    if form is None or form.fits(line):
        return [line]
    if all(form.fits(tidy(part, form)) for part in parts):
        return parts
    calls = [found[1] for part in parts if (found := _LEADING_CALL.match(part)) and form.fits(found[1])]
    return calls or [line]


def outlook_of(context: Context) -> Outlook | None:
    task = task_of(context)
    return task.target.outlook(context.actor) if task and isinstance(task.target, WithOutlook) else None


async def _is_done(context: Context, action: str) -> bool | None:
    task = task_of(context)
    return await task.is_done(action, context.actor) if task else None


def _possible(outlook: Outlook, barred: list[str]) -> Form | None:
    plans = [one for one in outlook.plans if not one.startswith(tuple(map(re.escape, barred)))]
    return _without(Form("|".join(plans)), barred) if plans else None


def _without(form: Form | None, unwanted: list[str]) -> Form | None:
    narrowed = form and excluding(form, unwanted)
    return narrowed if narrowed and allowed(narrowed) else None
