"""Have a model rewrite the prompt from the agent's failures. The package gepa chooses what to try."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from headway.analysis.episodes import agents_calls
from headway.core.config import RunConfig
from headway.core.context import Context
from headway.core.errors import HeadwayError, UsageError
from headway.core.options import OPTIONS, for_other_model, values_of
from headway.core.records import Decision, Observation
from headway.runner.config import RunInputs
from headway.runner.improve.episode_texts import account
from headway.runner.improve.trials import Trials
from headway.runner.resolve import Job, new_job
from headway.wire.reasoning import split_reasoning

_CASES_A_REWRITE = 4
# Each round that finds no failure costs episodes, and rewrites nothing.
_ROUNDS_A_REWRITE = 3
_PROMPT = "prompt"


class Rewriter:
    """Passes the question on as it is."""

    uses_model = True

    async def act(self, observation: Observation, context: Context) -> Decision:
        return Decision((await context.ask_async(observation.text)).text.strip() or "(nothing)", uses=())


def rewriter_job(config: RunConfig, model: Any, question: str, limits: Mapping[str, Any], store: Path) -> Job:
    """The agent's address, keys and prices hold for it. Its limits on a reply would cut a prompt short."""
    if model is None:
        raise UsageError("Name the model that is to rewrite the prompt: --rewriter SPEC")
    own = for_other_model(values_of(config), config.model, model if isinstance(model, str) else None)
    options = {name: one for name, one in own.items() if OPTIONS[name].group in ("connection", "money")}
    given = RunInputs("question", {"question": question}, Rewriter, model)
    return new_job(given, options | {"seed": config.seed, "tags": config.tags, **limits}, store)


class _Failure(BaseException):
    """Carries an error through gepa, which would log it and go on."""


class RewriteSearch:
    """gepa's adapter, its model and its logger. The members' names are gepa's."""

    propose_new_texts = None

    def __init__(self, trials: Trials, candidates: int, model: Any) -> None:
        self._trials, self._candidates, self._model = trials, candidates, model
        self._rewrites = self._parent = 0

    def run(self) -> None:
        import gepa

        setup, most = self._trials.setup, self._candidates
        try:
            gepa.optimize(
                seed_candidate={_PROMPT: setup.original},
                trainset=setup.parts.training,
                valset=setup.parts.validation,
                adapter=self,
                reflection_lm=self._rewrite,
                reflection_minibatch_size=min(_CASES_A_REWRITE, len(setup.parts.training)),
                skip_perfect_score=setup.measure in ("success", "progress"),
                stop_callbacks=lambda state: (
                    self._rewrites >= most or state.i + 1 >= most * _ROUNDS_A_REWRITE
                ),
                logger=self,
                seed=setup.job.config.seed,
            )
        except _Failure as failure:
            raise failure.args[0] from None

    def log(self, message: str) -> None:
        pass

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa import EvaluationBatch

        trials, prompt = self._trials, candidate[_PROMPT].strip()
        scores, accounts = dict.fromkeys(batch, 0.0), {one: dict[str, str]() for one in batch}
        if prompt:
            with _carried():
                trials.add(prompt, f"rewritten from {self._parent}")
                is_validation = batch[0] in trials.setup.parts.validation
                trial = (
                    trials.validate(prompt)
                    if is_validation
                    else trials.play(prompt, "training", sorted({*batch}))
                )
                scores = trial.scores
                # Of a case's repeats, one that failed has most to teach.
                for instance, record in () if is_validation else trials.records(trial.row):
                    if not accounts[instance] or record.tally.outcome != "solved":
                        accounts[instance] = account(record, trial.row.config)
        return EvaluationBatch(
            [None] * len(batch), [scores[one] for one in batch], [accounts[one] for one in batch]
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        self._parent = self._trials.add(candidate[_PROMPT].strip(), "")
        return {_PROMPT: eval_batch.trajectories}

    def _rewrite(self, prompt: str | list[dict[str, Any]]) -> str:
        trials, setup = self._trials, self._trials.setup
        self._rewrites += 1
        with _carried():
            row = trials.run(
                [prompt, self._rewrites],
                {"part": "rewriting", "candidate": self._parent, "origin": ""},
                lambda limits: rewriter_job(setup.job.config, self._model, str(prompt), limits, setup.path),
                episodes=1,
            )
            replies = [one.answer for _, record in trials.records(row) for one in agents_calls(record)]
        # Half a prompt is no candidate.
        return split_reasoning(replies[-1].text)[0] if replies and replies[-1].finish == "stop" else ""


@contextmanager
def _carried() -> Iterator[None]:
    try:
        yield
    except HeadwayError as error:
        raise _Failure(error) from None
