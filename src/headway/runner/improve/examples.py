"""Add to the prompt worked examples from the agent's own solved episodes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from headway.analysis.episodes import agents_calls
from headway.core.text import count
from headway.runner.improve.episode_texts import Style, final_answer, worked_example
from headway.runner.improve.trials import Trial, Trials
from headway.store.episodes import Record

_HEADING = "Examples:"
# In characters, for all the examples of a prompt.
_ROOM = 8000
_FURTHER_TRIES = 2


@dataclass(frozen=True, slots=True)
class Example:
    # Examples of one kind teach the same: they make the same calls, and give the same answer.
    kind: tuple[str, ...]
    whole: str
    brief: str


class ExampleSearch:
    def __init__(self, trials: Trials, candidates: int, examples: int) -> None:
        self._trials, self._candidates, self._size = trials, candidates, examples
        self._random = Random(trials.setup.job.config.seed)
        self._found: dict[int, Example] = {}
        self._base = trials.setup.original
        job = trials.setup.job
        self._style: Style = "react" if job.config.agent == "react" else "plain"
        self._is_persona = job.agents.lead is not None or job.config.agent == "persona"

    def run(self) -> None:
        """A prompt with examples solves cases that the original did not, and those are the next examples."""
        trials = self._trials
        self._collect(trials.play(trials.setup.original, "training", trials.setup.parts.training))
        first = (self._candidates + 1) // 2 if self._found else 0
        for number in range(self._candidates):
            if number == first:
                self._try_again()
            if self._found:
                self._propose(is_brief=number % 2 == 0)

    def _try_again(self) -> None:
        trials = self._trials
        if unsolved := [one for one in trials.setup.parts.training if one not in self._found]:
            # At a low temperature, a second try would be the first again.
            sampling = (
                {} if trials.setup.job.config.model_settings.temperature is None else {"temperature": 1.0}
            )
            self._collect(trials.play(trials.best, "training", unsolved, repeats=_FURTHER_TRIES, **sampling))

    def _collect(self, trial: Trial) -> None:
        for instance, record in self._trials.records(trial.row):
            if not trial.row.config.trial.candidate:
                self._learn_protocol(record)
            if self._is_example(record) and instance not in self._found:
                kind = (*(call.name for call in record.calls), final_answer(record).casefold())
                whole, brief = (worked_example(record, self._style, is_brief) for is_brief in (False, True))
                self._found[instance] = Example(kind, whole, brief)

    def _is_example(self, record: Record) -> bool:
        """Its pictures could not go into a prompt."""
        score = record.scores.get(self._trials.setup.measure)
        is_good = score.value >= 1 if score else record.tally.outcome == "solved"
        return is_good and bool(record.past.steps) and not record.attachments

    def _learn_protocol(self, record: Record) -> None:
        """A persona that names every keyword is not told of them, and examples would name them."""
        calls, job = agents_calls(record), self._trials.setup.job
        is_native = job.config.native or (job.agents.lead and job.agents.lead._native)
        if self._is_persona and calls and not is_native:
            self._base, self._style = calls[0].request.messages[0].text, "keywords"

    def _propose(self, is_brief: bool) -> None:
        kinds = defaultdict[tuple[str, ...], list[Example]](list)
        for example in self._random.sample(list(self._found.values()), len(self._found)):
            kinds[example.kind].append(example)
        texts, room = list[str](), _ROOM
        # One of each kind before a second of any, or a model would learn to give the commonest answer.
        for example in (one for row in zip_longest(*kinds.values()) for one in row if one):
            text = example.brief if is_brief else example.whole
            if len(texts) < self._size and len(text) <= room:
                texts.append(text)
                room -= len(text)
        if texts:
            self._random.shuffle(texts)
            prompt = "\n\n".join([self._base, _HEADING, *texts])
            self._trials.add(prompt, count(len(texts), "brief example" if is_brief else "example"))
            self._trials.validate(prompt)
