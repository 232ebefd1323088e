"""All of a run's settings, in the form that is stored with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypedDict

from headway.core.checks import check_number
from headway.core.context import RULES_VERSION
from headway.core.errors import UsageError, unknown_name
from headway.core.guard import GUARD_MODES, GuardMode
from headway.core.hidden_keys import references_in
from headway.core.loop import Rules
from headway.core.seeds import derive_seed
from headway.models.settings import MODEL_OPTIONS, ModelSettings, origin

_MOST_EPISODES = 10_000_000
_MOST_AT_ONCE = 10_000
_MOST_WORKERS = 256


class Options(TypedDict, total=False):
    """The keywords of `run`, `resume` and `fork`. Each is also a flag of the command."""

    episodes: int | None
    repeats: int
    seed: int
    max_steps: int | None
    concurrency: int | None
    workers: int | None
    cluster: str | None
    guard: GuardMode
    theta: float
    system_prompt: str | None
    native: bool
    actor_models: Mapping[str, str]
    budget: float | None
    max_tokens_total: int | None
    max_tokens_episode: int | None
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    stop: Sequence[str]
    reasoning: str | None
    extra: Mapping[str, Any]
    constrain: bool
    stream: bool
    context_tokens: int | None
    base_url: str | None
    api_key_env: str | None
    timeout: float
    retries: int | None
    rpm: float | None
    price: Sequence[float] | None
    prices: Mapping[str, Sequence[float]]
    cache: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSpec:
    task: str = ""
    task_version: int | str | None = None
    rules_version: int = RULES_VERSION
    model_judged: bool = False
    action_is_answer: bool = False
    task_settings: dict[str, Any] = field(default_factory=dict)
    # One name, or one for each actor.
    agent: str | dict[str, str] = ""
    model: str | None = None
    actor_models: dict[str, str] = field(default_factory=dict)
    model_settings: ModelSettings = field(default_factory=ModelSettings)
    system_prompt: str | None = None
    native: bool = False
    tools: list[dict[str, Any]] = field(default_factory=list)
    tool_terms: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Of a planned run: all of them, which is `instances` times `repeats`. Episode i plays i % instances.
    episodes: int = 10
    instances: int = _MOST_EPISODES
    repeats: int = 1
    seed: int = 0
    max_steps: int = 50
    concurrency: int = 8
    # Processes to start here, or else the address of a Dask scheduler.
    workers: int = 0
    cluster: str | None = None
    guard: GuardMode = "off"
    theta: float = 1.0
    budget: float | None = None
    max_tokens_total: int | None = None
    max_tokens_episode: int | None = None
    # For a fork: the run, episode and step that it starts from.
    parent: dict[str, Any] | None = None
    imposed: dict[str, str] = field(default_factory=dict)
    # The parts that were Python objects with no importable name, and must be given again.
    unnamed: list[str] = field(default_factory=list)
    # Where the store was, so that files named here are found again when both have moved.
    folder: str = ""
    # Every variable that has been named as holding a key. Their values stay out of the record for good.
    key_variables: list[str] = field(default_factory=list)
    # For each key that is left out of these settings, the variable that held it, if one did.
    key_sources: dict[str, str] = field(default_factory=dict)
    working_folder: str = ""
    headway_version: str = ""

    def __post_init__(self) -> None:
        check_number("episodes", self.episodes, 1, _MOST_EPISODES, whole=True)
        check_number("repeats", self.repeats, 1, 1000, whole=True)
        check_number("seed", self.seed, -(2**63), 2**63 - 1, whole=True)
        check_number("max_steps", self.max_steps, 1, 10**9, whole=True)
        check_number("concurrency", self.concurrency, 1, _MOST_AT_ONCE, whole=True)
        check_number("workers", self.workers, 0, _MOST_WORKERS, whole=True)
        check_number("theta", self.theta, 0, 1)
        check_number("budget", self.budget, 0)
        check_number("max_tokens_total", self.max_tokens_total, 0, whole=True)
        check_number("max_tokens_episode", self.max_tokens_episode, 1, whole=True)
        if self.guard not in GUARD_MODES:
            raise unknown_name("guard", str(self.guard), GUARD_MODES)

    @property
    def episode_numbers(self) -> range:
        first = self.parent["episode"] if self.parent else 0
        return range(first, first + self.episodes)

    @property
    def has_budget(self) -> bool:
        return self.budget is not None or self.max_tokens_total is not None

    @property
    def is_spread(self) -> bool:
        return bool(self.workers or self.cluster)

    def seed_of(self, episode: int) -> int:
        return derive_seed(self.seed, episode % self.instances)

    def with_repeats(self) -> RunSpec:
        if self.repeats == 1:
            return self
        return replace(self, instances=self.episodes, episodes=self.episodes * self.repeats)

    @property
    def inherited_steps(self) -> int:
        return self.parent["step"] - 1 if self.parent else 0

    @property
    def rules(self) -> Rules:
        imposed = {int(step): action for step, action in self.imposed.items()}
        models = {actor: {"model": spec} for actor, spec in self.actor_models.items()}
        return Rules(self.max_steps, self.guard, self.theta, imposed, models)

    def with_options(self, options: Mapping[str, Any]) -> RunSpec:
        """An option given as None is left as it is."""
        for name in options.keys() - Options.__optional_keys__:
            raise unknown_name("option", name, Options.__optional_keys__)
        given = {name: value for name, value in options.items() if value is not None}
        if given.get("workers") and given.get("cluster"):
            raise UsageError("Give --workers to start a cluster here, or --cluster to join one. Not both.")
        if given.keys() & {"workers", "cluster"}:
            given = {"workers": 0, "cluster": None, **given}
        for_model = {name: given.pop(name) for name in given.keys() & MODEL_OPTIONS}
        if (variable := for_model.get("api_key_env")) and variable not in self.key_variables:
            given["key_variables"] = [*self.key_variables, variable]
        before = self.model_settings
        if (extra := for_model.get("extra")) and all(references_in(before.extra.get(name)) for name in extra):
            for_model["extra"] = {**before.extra, **extra}  # Only keys are given again, so the rest stays.
        settings = before.changed(for_model)
        if origin(settings.base_url) != origin(before.base_url):
            # A key that was found for one server does not follow a change of address.
            sent = references_in(before.extra)
            given["key_sources"] = {name: at for name, at in self.key_sources.items() if name not in sent}
        return replace(self, **given, model_settings=settings)

    def for_model(self, model: object) -> RunSpec:
        """One model's price says nothing of another's, nor is one provider's address another's."""
        if model is None or model == self.model:
            return self
        settings = replace(self.model_settings, price=None, context_tokens=None)
        if str(model).partition("/")[0] != str(self.model).partition("/")[0]:
            settings = replace(settings, base_url=None, api_key_env=None, extra={})
        return replace(self, model_settings=settings)

    def to_stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> RunSpec:
        unknown = stored.keys() - cls.__dataclass_fields__.keys()
        for name in sorted(unknown | stored["model_settings"].keys() - MODEL_OPTIONS):
            raise UsageError(
                f"This run has the option {name}, which is from a later Headway. Upgrade to use it."
            )
        return replace(cls(**stored), model_settings=ModelSettings(**stored["model_settings"]))
