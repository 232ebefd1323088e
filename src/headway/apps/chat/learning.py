"""Search the turns that are still pending for facts, oldest first, and save what is found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from headway.apps.chat import sentences
from headway.apps.chat.edits import decide
from headway.apps.chat.extraction import Reader
from headway.apps.chat.history import COMPANION, Change, History, Turn
from headway.apps.chat.profile import Profile
from headway.core.context import Context
from headway.core.errors import ContextOverflow, ModelError
from headway.core.threads import in_thread

# A longer turn mostly stands by itself, and a question beside it only misleads a small model.
_WORDS_OF_A_BARE_ANSWER = 4


@dataclass(slots=True)
class Lesson:
    changes: list[Change] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Standing:
    """Whether the model is believed. It is found out once in a chat, when first needed."""

    believed: bool | None = None


async def learn_pending(
    history: History, context: Context, model: Mapping[str, Any] | None, standing: Standing
) -> Lesson:
    """Call it within a recorded call, since it goes on after a model has failed."""
    lesson, profile = Lesson(), Profile(history)
    for turn in await in_thread(partial(history.turns, "pending")):
        try:
            await _learn(history, profile, turn, Reader(context.branch(), model), standing, lesson)
        except ContextOverflow:  # It would fail every time, and hold up all later turns.
            lesson.problems.append("One turn was too long for the model to take facts from.")
            await in_thread(partial(profile.learn, turn, {}, ()))
        except ModelError as error:
            lesson.problems.append(f"New facts will be noted once the model answers. {error}")
            break
    return lesson


async def _learn(
    history: History, profile: Profile, turn: Turn, reader: Reader, standing: Standing, lesson: Lesson
) -> None:
    question = _question_before(await in_thread(partial(history.turn_before, turn)), turn)
    facts, _ = await in_thread(profile.last_good)
    proposed = await reader.propose(facts, question, turn.text)
    if proposed is None:
        lesson.problems.append("The model gave no JSON for the facts of one turn, so none were noted.")
    if standing.believed is None and (proposed or sentences.MAY_END.search(sentences.plain(turn.text))):
        standing.believed = await reader.judges_well()
    while True:
        edits = await decide(
            facts, proposed or {}, question, turn.text, reader.still_true, bool(standing.believed)
        )
        changes = await in_thread(partial(profile.learn, turn, facts, edits))
        if changes is not None:
            lesson.changes += changes
            return
        facts, _ = await in_thread(profile.last_good)  # Another chat was quicker.


def _question_before(before: Turn | None, turn: Turn) -> str:
    found = before and before.speaker == COMPANION and re.search(r"[^.!?]{1,200}\?$", before.text)
    words = sentences.plain(turn.text)
    leans_on_it = len(words.split()) <= _WORDS_OF_A_BARE_ANSWER or sentences.leans_on_question(words)
    return found[0].strip() if found and leans_on_it else ""
