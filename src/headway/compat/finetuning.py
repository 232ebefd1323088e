"""Choose episodes for fine-tuning, and write them as lines of OpenAI's chat format.

Each good reply is learnt once, after just the messages that it answered. Any other has the weight 0.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from headway.analysis.conversations import Conversations, ModelCall, heard_after, played_lines
from headway.analysis.episodes import rewards
from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.messages import Message
from headway.core.records import OUTCOMES, Step, Tally, briefing
from headway.files.rows import read_data_text
from headway.store.episodes import Record
from headway.store.runs import RunRow, Store
from headway.wire.chat import TOOL_FORM, is_tool, write_example, write_tool
from headway.wire.decoding import Json
from headway.wire.incoming import as_action

ENDINGS = (*OUTCOMES, "unjudged")
ANY = "any"


@dataclass(frozen=True, slots=True)
class Choice:
    """An episode must meet every condition that is given. With none, it must be solved."""

    outcomes: Sequence[str] = ()
    episodes: Sequence[int] = ()
    min_progress: float | None = None
    min_reward: float | None = None
    min_scores: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_number("--min-progress", self.min_progress, 0, 1)
        if not all(map(math.isfinite, [self.min_reward or 0, *self.min_scores.values()])):
            raise UsageError("--min-reward and --min-score take finite numbers.")

    @property
    def is_default(self) -> bool:
        has_least = self.min_progress is not None or self.min_reward is not None
        return not (self.outcomes or self.episodes or self.min_scores or has_least)

    def numbers(self, store: Store, row: RunRow, actor: str | None = None) -> list[int]:
        """A misspelt name is refused, since it would pass for a run with nothing good in it."""
        tallies = {number: tally for number, _, tally in store.tallies(row.id)}
        if missing := set(self.episodes) - tallies.keys():
            raise UsageError(f"Run {row.id} has no episode {min(missing)}.")
        chosen = [number for number, tally in tallies.items() if self._fits_tally(number, tally)]
        if not chosen or not (self.min_scores or self.min_reward is not None or actor):
            return chosen
        kept, scores, actors = [], set[str](), set[str]()
        for number in chosen:
            record = store.record(row.id, number, with_calls=False)
            own_actors = {step.actor for step in record.past.steps}
            scores.update(record.scores)
            actors.update(own_actors)
            if self._fits_record(record) and (not actor or actor in own_actors):
                kept.append(number)
        for name in sorted(self.min_scores.keys() - scores):
            raise unknown_name("score", name, scores)
        if actor and actor not in actors:
            raise unknown_name("actor", actor, actors)
        return kept

    def _fits_tally(self, number: int, tally: Tally) -> bool:
        if self.is_default:
            return tally.outcome == "solved"
        if self.episodes and number not in self.episodes:
            return False
        if self.min_progress is not None and not (tally.judged and tally.progress >= self.min_progress):
            return False
        if self.outcomes:
            return tally.outcome in self.outcomes or (ANY in self.outcomes and tally.scored)
        return tally.scored or bool(self.episodes)

    def _fits_record(self, record: Record) -> bool:
        """What is not known meets no condition."""
        if self.min_reward is not None:
            is_known = record.tally.judged or any(step.reward is not None for step in record.past.steps)
            total = round(math.fsum(reward for _, reward in rewards(record)), 9)
            if not is_known or total < self.min_reward:
                return False
        scores = record.scores
        return all(name in scores and scores[name].value >= least for name, least in self.min_scores.items())


@dataclass(slots=True, eq=False)
class _Lesson:
    # Its request holds all the earlier messages.
    latest: ModelCall
    # The places of the replies that are to be learnt.
    learnt: list[int]


def conversations_of(
    row: RunRow, record: Record, actor: str | None = None, tools: Sequence[Json] = ()
) -> Iterator[Json]:
    """`tools` are for conversations that call some, and have no definitions on record."""
    steps = record.past.steps
    actors = {step.actor for step in steps}
    calls = [call for call in Conversations(record).calls.values() if _is_actors(call, actors)]
    chosen = [call for call in calls if actor in (None, _actor_of(call))]
    # A built-in agent tidies a reply before it goes into the history, and the tidy one is the better lesson.
    for lesson in _lessons(chosen, steps, is_tidied=not row.config.own_client):
        entry = lesson.latest.entry
        own = list(map(write_tool, entry.request.options.tools))
        if lesson.learnt:
            yield write_example([*entry.request.messages, entry.answer.message], lesson.learnt, own, tools)
    # Only the first actor's instructions are on record.
    if not calls and len(actors) == 1:
        messages, learnt = _as_played(record)
        if learnt:
            yield write_example(messages, learnt, [], tools)


def read_tools(path: Path) -> list[Json]:
    """Definitions as a request to Chat Completions has them."""
    wanted = f"a JSON list of {TOOL_FORM}"
    try:
        tools = json.loads(read_data_text(path.expanduser(), "file of tools"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} must be {wanted}, and is not JSON: {error}") from None
    if not isinstance(tools, list) or not tools or not all(map(is_tool, tools)):
        raise UsageError(f"{path} must be {wanted}.")
    return tools


def _is_actors(call: ModelCall, actors: set[str]) -> bool:
    """Those of judges, simulated users and nested agents are left out, and those that failed."""
    is_own = call.conversation.is_verbatim or call.entry.branch in actors
    return is_own and call.node.reply is not None


def _actor_of(call: ModelCall) -> str:
    return call.entry.branch.partition("/")[0]


def _is_good(step: Step) -> bool:
    return step.valid and not step.details.warning


def _good_calls(calls: list[ModelCall], steps: list[Step]) -> set[ModelCall]:
    """Find those whose replies were whole, and led to a step that nothing objected to."""
    good_steps = {step.number: step for step in steps if _is_good(step)}
    last = {call.entry.step: call for call in calls}
    return {
        call
        for call in calls
        if (step := good_steps.get(call.entry.step))
        and (call is last[step.number] or not step.details.refused)
        and call.entry.answer.finish not in ("length", "interrupted")
        and (call.entry.answer.text or call.entry.answer.tool_calls)
    }


def _lessons(calls: list[ModelCall], steps: list[Step], is_tidied: bool) -> list[_Lesson]:
    """A request that holds all of the call that it continues takes its place. Any other begins a line."""
    good = _good_calls(calls, steps)
    lessons: list[_Lesson] = []
    ending_with: dict[ModelCall, _Lesson] = {}
    for call in calls:
        earlier = call.last_answered
        if earlier and earlier in ending_with and _holds_all_of(call, earlier, is_tidied):
            lesson = ending_with.pop(earlier)
        else:
            lessons.append(lesson := _Lesson(call, []))
        lesson.latest, ending_with[call] = call, lesson
        if call in good:
            lesson.learnt.append(len(call.entry.request.messages))
    return lessons


def _holds_all_of(call: ModelCall, earlier: ModelCall, is_tidied: bool) -> bool:
    before, request = earlier.entry.request, call.entry.request
    known, reply = len(before.messages), earlier.entry.answer.message
    if request.messages[:known] != before.messages or request.options.tools != before.options.tools:
        return False
    if _actor_of(call) != _actor_of(earlier) or len(request.messages) == known:
        return False
    kept = request.messages[known]
    is_same = kept.text.strip() == reply.text.strip() and as_action(kept) == as_action(reply)
    return kept.role == "assistant" and (is_same or (is_tidied and not call.conversation.is_verbatim))


def _as_played(record: Record) -> tuple[list[Message], list[int]]:
    """For an agent with no model call on record: what it saw, and its actions without its thoughts."""
    opening = record.past.opening
    assert opening is not None
    text = briefing(opening.instructions, opening.text)
    heard = Message("user", text, attachments=opening.attachments) if text or opening.attachments else None
    messages, learnt = list[Message](), []
    for step in record.past.steps:
        for line in played_lines(heard, replace(step, thought=None)):
            if line.step and _is_good(step) and step.action:
                learnt.append(len(messages))
            messages.append(line.message)
        heard = heard_after(step)
    return messages, learnt
