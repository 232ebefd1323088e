"""How providers and their models differ in what a request may hold."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from headway.core.attachments import MEDIA_TYPES, PDF, PICTURE_TYPES
from headway.core.options import OUTPUT_CAP_WITH_REASONING, ModelSettings


@dataclass(frozen=True, slots=True)
class Quirks:
    summary: str
    url: str | None
    # The name of its codec.
    wire: str = "chat"
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    key_header: str = "Authorization"
    # The provider's name in genai-prices.
    prices: str | None = None
    max_tokens_field: str = "max_tokens"
    # The path to the field of the body that takes a GBNF grammar.
    grammar_field: tuple[str, ...] = ()
    # Whether schemas must keep to the subset that the hosted providers enforce.
    narrow_schemas: bool = False
    # Without it, a schema is sent as one tool that must be called.
    schema_output: bool = True
    tool_choice: bool = True
    # Each call is given a seed of its own, so that a run can be sampled again alike.
    takes_seed: bool = False
    tools_need_responses: bool = False
    # When temperature and top_p are taken.
    sampling: Literal["always", "unless_reasoning", "if_reasoning_is_off", "never"] = "always"
    stop: bool = True
    reasoning: Literal["effort", "nested_effort", "adaptive", "budget"] = "effort"
    can_reason: bool = True
    # It reasons when no effort is named, and that counts against the reply's limit.
    reasons_by_default: bool = False
    # What `--reasoning none` comes to. "between_tools" is Claude's mode with no thinking before a reply.
    least_reasoning: Literal["none", "between_tools", "minimal", "low"] = "none"
    # Signed reasoning is refused once the messages before it change, unless told to drop it.
    binds_reasoning: bool = False
    # Prompts are cached only when the request asks.
    asks_for_cache: bool = False
    # The server silently drops what does not fit in this many tokens.
    silent_context: int | None = None
    # All, unless it is known not to take some.
    attachment_types: tuple[str, ...] = MEDIA_TYPES

    def authorization(self, key: str | None) -> dict[str, str]:
        if key is None:
            return {}
        return {self.key_header: f"Bearer {key}" if self.key_header == "Authorization" else key}


def output_cap(quirks: Quirks, settings: ModelSettings) -> int:
    """The most tokens that a reply may take, where a number has to be named."""
    if quirks.reasons_by_default and settings.reasoning is None:
        return settings.max_tokens or OUTPUT_CAP_WITH_REASONING
    return settings.output_cap


_OPENAI = Quirks(
    "OpenAI, or with --base-url any server that speaks Chat Completions.",
    "https://api.openai.com/v1",
    key_variables=("OPENAI_API_KEY",),
    prices="openai",
    max_tokens_field="max_completion_tokens",
    narrow_schemas=True,
)

PROVIDERS: dict[str, Quirks] = {
    "openai": _OPENAI,
    "openai-responses": replace(
        _OPENAI, summary="OpenAI's Responses API, for any of its models.", wire="responses"
    ),
    "anthropic": Quirks(
        "Anthropic's Messages API.",
        "https://api.anthropic.com/v1",
        wire="messages",
        key_variables=("ANTHROPIC_API_KEY",),
        prices="anthropic",
        narrow_schemas=True,
        reasoning="adaptive",
        sampling="unless_reasoning",
        asks_for_cache=True,
    ),
    "azure": replace(
        _OPENAI,
        summary="Azure OpenAI, as azure/DEPLOYMENT or azure/DEPLOYMENT:MODEL.",
        url=None,
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variables=("AZURE_OPENAI_API_KEY",),
        key_header="api-key",
        prices="azure",
    ),
    "gemini": Quirks(
        "Google's Gemini, through its Chat Completions endpoint.",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        prices="google",
    ),
    "openrouter": Quirks(
        "OpenRouter, as openrouter/MAKER/MODEL.",
        "https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        prices="openrouter",
        narrow_schemas=True,
        reasoning="nested_effort",
    ),
    "ollama": Quirks(
        "An Ollama server.",
        "http://localhost:11434/v1",
        needs_key=False,
        tool_choice=False,
        silent_context=4096,
        attachment_types=PICTURE_TYPES,
    ),
    "vllm": Quirks(
        "A vLLM server.",
        "http://localhost:8000/v1",
        needs_key=False,
        grammar_field=("structured_outputs", "grammar"),
        attachment_types=PICTURE_TYPES,
    ),
    "llamacpp": Quirks(
        "A llama.cpp server.",
        "http://localhost:9931/v1",
        needs_key=False,
        grammar_field=("grammar",),
        attachment_types=PICTURE_TYPES,
    ),
}

_OPENAI_HOSTS = "(?:openai|openai-responses|azure)"
_PROVIDER_OF_MAKER = {"openai": "openai", "anthropic": "anthropic", "google": "gemini"}
OLLAMA_CLOUD: dict[str, Any] = {"schema_output": False, "silent_context": None}
_TEXT_ONLY: dict[str, Any] = {"attachment_types": ()}
# A pattern for the start of `provider/name`, and what differs. Later rows win.
MODELS: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        rf"{_OPENAI_HOSTS}/(?:o\d|gpt-[5-9])",
        {"stop": False, "sampling": "if_reasoning_is_off", "reasons_by_default": True},
    ),
    (
        rf"{_OPENAI_HOSTS}/gpt-5\.[1-4](?!-pro|-codex)",
        {"sampling": "unless_reasoning", "reasons_by_default": False},
    ),
    (rf"{_OPENAI_HOSTS}/gpt-5(?:-mini|-nano)?(?:-20|$)", {"least_reasoning": "minimal"}),
    (rf"{_OPENAI_HOSTS}/(?:o\d|gpt-6[.\d]*-astra|gpt-6\.\d+-sol)", {"least_reasoning": "low"}),
    (rf"{_OPENAI_HOSTS}/gpt-(?:5\.[4-9]|[6-9])", {"tools_need_responses": True}),
    (
        rf"{_OPENAI_HOSTS}/(?:computer-use|gpt-daybreak|(?:o\d|gpt-).*"
        r"(?:-pro\b|-codex|-deep-research|-cyber|rosalind|-law\b|-healthcare))",
        {"wire": "responses"},
    ),
    (r"anthropic/claude-(?:3|\w+-4(?:-[015]\b|-20|$))", {"reasoning": "budget"}),
    (r"anthropic/claude-(?:opus-4-[7-9]|[a-z]+-[5-9])", {"sampling": "never"}),
    (r"anthropic/claude-(?:[a-z]+-[5-9]|mythos)", {"reasons_by_default": True}),
    (r"anthropic/claude-(?:fable|mythos|(?:opus|sonnet)-(?:5-[5-9]|[6-9]))", {"least_reasoning": "low"}),
    (r"anthropic/claude-sonnet-5-5\b", {"least_reasoning": "between_tools"}),
    (r"anthropic/claude-(?:(?:opus|sonnet)-5-[5-9]|(?:fable|mythos)-5-[1-9]\b)", {"tool_choice": False}),
    (r"anthropic/claude-(?:[a-z]+-5-[5-9]|(?:fable|mythos)-5-[1-9]\b)", {"binds_reasoning": True}),
    (r"anthropic/claude-(?:3|\w+-4(?:-0\b|-20|$))", {"schema_output": False}),
    (rf"{_OPENAI_HOSTS}/gpt-(?:3|4(?:-|$)|4o-2024-05)", {"schema_output": False}),
    (r"gemini/(?:models/)?gemini-(?:2\.5|[3-9]|.*-latest)", {"reasons_by_default": True}),
    (r"gemini/(?:models/)?gemini-(?:2\.5-pro|[3-9])", {"least_reasoning": "low"}),
    (r"ollama/.*[-:]cloud$", OLLAMA_CLOUD),
    (r"openrouter/anthropic/", {"asks_for_cache": True}),
    (
        rf"(?:{_OPENAI_HOSTS}|openrouter/openai)/(?:gpt-3|o1-mini|o1-preview|o3-mini|gpt-audio"
        r"|gpt-4-(?:32k|0314|0613|0125|1106-preview|turbo-preview)|gpt-4o(?:-mini)?-(?:audio|search))",
        _TEXT_ONLY,
    ),
    # At Azure, that name is also given to a later model, which takes pictures.
    (r"(?:openai|openai-responses|openrouter/openai)/gpt-4$", _TEXT_ONLY),
    (r"anthropic/claude-(?:2|instant)", _TEXT_ONLY),
    (r".*/(?i:gpt-oss|deepseek-r1)", _TEXT_ONLY),
)


def quirks_of(provider: str, name: str, own_server: bool = False) -> Quirks:
    quirks = PROVIDERS[provider]
    if provider == "openai" and own_server and not re.match(r"o\d|gpt-[5-9]", name):
        # Compatible servers all read the older field, and several ignore the newer.
        quirks = replace(quirks, max_tokens_field="max_tokens")
    for pattern, changes in MODELS:
        if re.match(pattern, f"{provider}/{name}"):
            quirks = replace(quirks, **changes)
    if provider == "openai" and own_server:
        quirks = replace(quirks, wire="chat", tools_need_responses=False)
    if provider == "openrouter":
        if not quirks.attachment_types:  # It turns a PDF into text for any model.
            quirks = replace(quirks, attachment_types=(PDF,))
        quirks = _with_makers_reasoning(quirks, name)
    return quirks


def _with_makers_reasoning(quirks: Quirks, name: str) -> Quirks:
    """A model reasons through OpenRouter as it does at its maker's."""
    maker, _, model = name.partition(":")[0].partition("/")
    if maker not in _PROVIDER_OF_MAKER:
        return quirks
    own = quirks_of(_PROVIDER_OF_MAKER[maker], model.replace(".", "-") if maker == "anthropic" else model)
    least = "low" if own.least_reasoning == "between_tools" else own.least_reasoning
    return replace(quirks, reasons_by_default=own.reasons_by_default, least_reasoning=least)
