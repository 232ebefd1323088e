"""Read from a request's body how much it may use. A user's extras can bring in any format's fields."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from headway.core.options import CAP_FIELDS
from headway.wire.billing import terms_in
from headway.wire.decoding import objects_in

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
_PLAIN_TOOLS = ("function", "custom", "namespace")
_CLIENT_TOOLS = re.compile(r"bash_|text_editor_|computer|memory_|local_shell|apply_patch")


@dataclass(frozen=True, slots=True)
class Extent:
    # In bytes, without the data of pictures.
    size: int
    pictures: int
    # It has a part whose bytes say nothing of its tokens.
    is_opaque: bool
    has_tools: bool
    built_in_tools: int
    has_prediction: bool
    choices: int
    # The most tokens of each choice, or 0.
    cap: int
    terms: Mapping[str, str]
    caches_for_an_hour: bool
    # Nothing in it limits what it costs.
    is_open_ended: bool


def extent_of(body: Mapping[str, Any]) -> Extent:
    nodes = list(_nodes(body))
    kinds = [node.get("type") for node in nodes if isinstance(node, Mapping)]
    retention = [node.get("ttl") for node in nodes if isinstance(node, Mapping)]
    tools = [
        str(tool.get("type") or ("function" if "name" in tool else "unknown"))
        for tool in objects_in(body.get("tools"))
    ]
    built_in = [kind for kind in tools if kind not in _PLAIN_TOOLS]
    return Extent(
        size=sum(len(node.encode(errors="replace")) if isinstance(node, str) else 1 for node in nodes),
        pictures=sum(kind in _PICTURES for kind in kinds),
        is_opaque=any(kind in _OPAQUE_PARTS for kind in kinds) or any(map(body.get, _OPAQUE_FIELDS)),
        has_tools=bool(tools),
        built_in_tools=len(built_in),
        has_prediction=bool(body.get("prediction")),
        choices=max(_number(body, "n"), _number(body, "best_of"), 1),
        cap=max(_number(body, name) for name in CAP_FIELDS),
        terms=terms_in(body),
        caches_for_an_hour="1h" in retention,
        is_open_ended=_has_open_ended_field(body)
        or not all(map(_CLIENT_TOOLS.match, built_in))
        or "input_audio" in kinds
        or "12h" in retention,
    )


def extent_beside_messages(cap: int | None, extra: Mapping[str, Any] | None = None) -> Extent:
    """Headway measures its own messages as they are, so only its cap and the user's extras are read."""
    return extent_of({"max_tokens": cap, **(extra or {})})


def _has_open_ended_field(body: Mapping[str, Any]) -> bool:
    return (
        any(map(body.get, _OPEN_ENDED_FIELDS))
        or body.get("web_search_options") is not None
        or "compact" in str(body.get("context_management"))
        or "image" in str(body.get("modalities"))
    )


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
