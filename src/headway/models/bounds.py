"""The most that a call can use, judged from its request."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from headway.core.attachments import PDF
from headway.core.messages import Request, Usage
from headway.models.sizes import request_bytes
from headway.wire.extent import Extent

# The context that is assumed for a model which the price list does not describe.
LARGEST_CONTEXT = 1 << 20
# gpt-4o-mini bills the most for a picture: 48,169 tokens.
_TOKENS_A_PICTURE = 50_000
# A provider explains tools to its model in words of its own, and its built-in ones at length.
_TOKENS_FOR_TOOLS, _TOKENS_A_BUILT_IN_TOOL = 600, 5000
_OPEN_ENDED_MODEL = re.compile(r"search|sonar|:online|-audio|-image|openrouter/auto")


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


def bound_of(model: str, request: Request, extent: Extent, context: int, usual_cap: int) -> Bound:
    """`extent` is that of the body as it will be sent. It leaves out the messages of Headway's own."""
    size = request_bytes(request)
    # A token is at least one byte.
    sent, pictures, is_opaque = extent.size, extent.pictures, extent.is_opaque
    if request.envelope is None:
        types = [attached.media_type for message in request.messages for attached in message.attachments]
        sent, pictures, is_opaque = sent + size, pictures + len(types), is_opaque or PDF in types
    sent += _TOKENS_FOR_TOOLS * bool(extent.has_tools or request.options.tools)
    sent += _TOKENS_A_BUILT_IN_TOOL * extent.built_in_tools
    # A prediction that the model rejects is billed as output.
    predicted = sent if extent.has_prediction else 0
    sent += _TOKENS_A_PICTURE * pictures + context * is_opaque

    choices, cap = extent.choices if request.is_generation else 0, extent.cap
    return Bound(
        model=model,
        tokens=Usage(sent, choices * ((cap or context) + predicted)),
        uncapped_output=choices * (max(cap, context) + predicted),
        guess=Usage(size if request.is_generation else sent, choices * (cap or usual_cap)),
        terms=extent.terms,
        caches_for_an_hour=extent.caches_for_an_hour,
        is_open_ended=extent.is_open_ended or bool(_OPEN_ENDED_MODEL.search(model)),
    )
