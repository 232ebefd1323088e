"""The most that a call can use, judged from its request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from headway.core.attachments import PDF
from headway.core.messages import Request, Usage
from headway.models.sizes import request_bytes
from headway.wire.billing import terms_in

CAP_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
# The context that is assumed for a model which the price list does not describe.
LARGEST_CONTEXT = 1 << 20
# gpt-4o-mini bills the most for a picture: 48,169 tokens.
_TOKENS_A_PICTURE = 50_000
# A provider explains tools to its model in words of its own, and its built-in ones at length.
_TOKENS_FOR_TOOLS, _TOKENS_A_BUILT_IN_TOOL = 600, 5000
_PICTURES = ("image", "image_url", "input_image", "computer_screenshot")
# Parts and fields whose bytes say nothing of their tokens, mostly since the server has the content.
_OPAQUE_PARTS = ("file", "input_file", "document", "item_reference", "input_audio", "video_url", "compaction")
_OPAQUE_FIELDS = ("previous_response_id", "conversation", "cached_content", "extra_body")
# With these the server decides how many searches, passes or models a call takes.
_OPEN_ENDED_FIELDS = frozenset(
    [
        "mcp_servers",
        "plugins",
        "compaction",
        "fallbacks",
        "models",
        "prompt",
        "container",
        "background",
        "audio",
    ]
)
_OPEN_ENDED_MODEL = re.compile(r"search|sonar|:online|-audio|-image|openrouter/auto")
_PLAIN_TOOLS = ("function", "custom", "namespace")
_CLIENT_TOOLS = re.compile(r"bash_|text_editor_|computer|memory_|local_shell|apply_patch")


@dataclass(frozen=True, slots=True)
class Bound:
    model: str
    tokens: Usage
    # The output if the server pays no heed to a cap, or was given none.
    uncapped_output: int
    # What to count if the call is lost before any other has shown how large calls are.
    guess: Usage
    terms: Mapping[str, str] = field(default_factory=dict)
    caches_for_an_hour: bool = False
    # Nothing in the request limits what it costs.
    is_open_ended: bool = False


def bound_of(model: str, request: Request, fields: Mapping[str, Any], context: int, usual_cap: int) -> Bound:
    """`fields` is the body as it will be sent. That of Headway's own request need not hold its messages."""
    size = request_bytes(request)
    nodes = list(_nodes(fields))
    kinds = [node.get("type") for node in nodes if isinstance(node, Mapping)]
    # A token is at least one byte.
    sent = sum(len(node.encode(errors="replace")) if isinstance(node, str) else 1 for node in nodes)
    is_opaque = any(kind in _OPAQUE_PARTS for kind in kinds) or any(map(fields.get, _OPAQUE_FIELDS))
    pictures = sum(kind in _PICTURES for kind in kinds)
    if request.envelope is None:
        types = [attached.media_type for message in request.messages for attached in message.attachments]
        sent, pictures, is_opaque = sent + size, pictures + len(types), is_opaque or PDF in types
    tools = _tool_types(fields)
    built_in = [kind for kind in tools if kind not in _PLAIN_TOOLS]
    sent += _TOKENS_FOR_TOOLS * bool(tools or request.options.tools) + _TOKENS_A_BUILT_IN_TOOL * len(built_in)
    # A prediction that the model rejects is billed as output.
    predicted = sent if fields.get("prediction") else 0
    sent += _TOKENS_A_PICTURE * pictures + context * is_opaque

    is_generation = request.envelope is None or request.envelope.is_generation
    choices = max(_number(fields, "n"), _number(fields, "best_of"), 1) if is_generation else 0
    cap = max(_number(fields, name) for name in CAP_FIELDS)
    retention = [node.get("ttl") for node in nodes if isinstance(node, Mapping)]
    return Bound(
        model=model,
        tokens=Usage(sent, choices * ((cap or context) + predicted)),
        uncapped_output=choices * (max(cap, context) + predicted),
        guess=Usage(size if is_generation else sent, choices * (cap or usual_cap)),
        terms=terms_in(fields),
        caches_for_an_hour="1h" in retention,
        is_open_ended=_is_open_ended(model, fields)
        or not all(map(_CLIENT_TOOLS.match, built_in))
        or "input_audio" in kinds
        or "12h" in retention,
    )


def _is_open_ended(model: str, fields: Mapping[str, Any]) -> bool:
    return bool(
        any(map(fields.get, _OPEN_ENDED_FIELDS))
        or fields.get("web_search_options") is not None
        or "compact" in str(fields.get("context_management"))
        or "image" in str(fields.get("modalities"))
        or _OPEN_ENDED_MODEL.search(model)
    )


def _tool_types(fields: Mapping[str, Any]) -> list[str]:
    tools = fields.get("tools")
    listed = [tool for tool in tools if isinstance(tool, Mapping)] if isinstance(tools, list) else []
    return [str(tool.get("type") or ("function" if "name" in tool else "unknown")) for tool in listed]


def _number(fields: Mapping[str, Any], name: str) -> int:
    value = fields.get(name)
    return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0


def _nodes(body: Any) -> Iterator[Any]:
    """Every key and value within it, but for the data of pictures."""
    waiting = [body]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, Mapping) and node.get("type") not in _PICTURES:
            waiting += [*node, *node.values()]
