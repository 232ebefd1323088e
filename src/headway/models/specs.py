"""From a spec such as `openai/gpt-6-luna` to a model."""

import inspect

from headway.core.errors import UsageError, unknown_name
from headway.core.messages import Model
from headway.models.settings import ModelSettings
from headway.plugins import registry


def make_model(spec: str, settings: ModelSettings) -> Model:
    """Check the name and the key, but load and connect nothing."""
    if ".py:" in spec:
        return checked_model(registry.load("provider", spec), spec)
    if not spec.strip():
        raise UsageError("The model's name is empty. Write provider/name, or leave --model out.")
    provider, _, name = spec.partition("/")
    if provider not in registry.registered("provider"):
        hint = f"A model is written provider/name, such as openai/{name or spec}"
        hint += f", or local/{spec} for a hub repository." if name else "."
        raise unknown_name("model provider", provider, registry.registered("provider"), hint)
    if not name.strip():
        raise UsageError(f"Name a model after the provider: {provider}/NAME.")
    return checked_model(registry.load("provider", provider)(name, settings), spec)


def checked_model(target: object, name: str) -> Model:
    model = target() if inspect.isclass(target) else target
    if not inspect.iscoroutinefunction(getattr(model, "complete", None)):
        raise UsageError(f"{name} is not a model: it needs `async def complete(self, request)`.")
    return model  # type: ignore[return-value]
