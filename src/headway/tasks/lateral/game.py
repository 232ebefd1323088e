"""Find the story behind a puzzle, by questions that a host answers with yes, no or irrelevant."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any, Literal

from headway.core.context import Context, add_detail
from headway.core.records import Feedback
from headway.core.text import excerpt, to_json
from headway.files.caching import cached_reader
from headway.files.prompts import Prompts
from headway.files.rows import read_rows
from headway.files.table import Row, row_error

_LONGEST_QUESTION, _MOST_FACTS = 600, 20


@dataclass(frozen=True, slots=True)
class Puzzle:
    text: str
    solution: str
    facts: tuple[str, ...]
    hint: str


class Lateral:
    """Lateral-thinking puzzles. A host model answers and judges, so the scores are model-judged."""

    marking_version = 2
    max_steps = 30
    blocking = False
    model_judged = True
    state_key = "always the same"
    action_form = r"[A-Za-z][^\n]{5,150}"
    instructions = (
        "Find the story behind the puzzle. An action is one question, or one guess, that the host can answer "
        "with yes, no or irrelevant. You win once you have stated all of the story's key facts."
    )

    def __init__(self, host: str | None = None, data: Path | None = None, hint: bool = False) -> None:
        path = Path(data or Path(__file__).with_name("puzzles.jsonl"))
        self._puzzles = _read_puzzles(path)
        self._host, self._hint = host, hint
        self.models = [host]
        self.episodes = len(self._puzzles)
        self.version = (
            f"{self.marking_version}-{blake2b(repr(self._puzzles).encode(), digest_size=4).hexdigest()}"
        )

    def reset(self, seed: int, context: Context) -> str:
        self._puzzle = puzzle = self._puzzles[context.episode % len(self._puzzles)]
        self._found: set[int] = set()
        return puzzle.text + (f" Hint: {puzzle.hint}" if self._hint and puzzle.hint else "")

    async def step(self, action: str, context: Context) -> Feedback:
        if not re.search(r"\w", action) or len(action) > _LONGEST_QUESTION:
            return Feedback(f"Ask one question, of at most {_LONGEST_QUESTION} characters.", valid=False)
        puzzle = self._puzzle
        prompt = (
            Prompts(__file__)
            .text("host")
            .format(
                puzzle=puzzle.text,
                solution=puzzle.solution,
                facts="\n".join(f"{number}. {fact}" for number, fact in enumerate(puzzle.facts, 1)),
                words=to_json(excerpt(action, _LONGEST_QUESTION)),
            )
        )
        ruling = await _host_call(len(puzzle.facts)).judge(context, prompt, self._host)
        answer = ruling.conclusion.answer
        self._found |= set(ruling.conclusion.facts_stated) if answer == "yes" else set()
        add_detail(context, "judge", ruling.analysis)
        if len(self._found) == len(puzzle.facts):
            return Feedback(f"Yes. You won! {puzzle.solution}", solved=True)
        return Feedback(f"{answer.capitalize()}.", len(self._found) / len(puzzle.facts))


@lru_cache
def _host_call(facts: int) -> Any:
    from pydantic import Field, create_model

    from headway.models.typed import TypedCall

    answer: Any = Literal["yes", "no", "irrelevant"]
    number: Any = Literal[tuple(range(1, facts + 1))]
    stated = Annotated[list[number], Field(json_schema_extra={"maxItems": facts})]
    ruling = create_model("Ruling", answer=(answer, ...), facts_stated=(stated, ...))
    return TypedCall(ruling, analysis_characters=200)


@cached_reader
def _read_puzzles(path: Path) -> tuple[Puzzle, ...]:
    return tuple(
        _puzzle(path, row) for row in read_rows(path, "puzzle file", ("puzzle", "solution", "facts"))
    )


def _puzzle(path: Path, row: Row) -> Puzzle:
    written = row.values.get("facts") or ""
    listed = written if isinstance(written, list) else re.split(r"[;|\n]", str(written))
    facts = tuple(filter(None, (str(fact).strip() for fact in listed)))
    text, solution, hint = (str(row.values.get(name) or "") for name in ("puzzle", "solution", "hint"))
    if not (text and solution):
        raise row_error(path, row.line, f"The {'solution' if text else 'puzzle'} is missing.")
    if not 1 <= len(facts) <= _MOST_FACTS:
        raise row_error(path, row.line, f"It needs 1 to {_MOST_FACTS} facts: a list, or texts parted by ;")
    return Puzzle(text, solution, facts, hint)
