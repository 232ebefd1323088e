"""A model that gives the plainest reply of the right shape, so that a task can be tested at no cost."""

from __future__ import annotations

from collections.abc import Mapping
from random import Random
from typing import Any

from headway.core.messages import Message, Reply, Request
from headway.core.text import to_json


class StandIn:
    name = "stand-in"

    async def complete(self, request: Request) -> Reply:
        options, random = request.options, Random(request.seed)
        text = options.form.sample(random) if options.form else "Yes."
        text = to_json(_value(options.schema, options.schema, random)) if options.schema else text
        return Reply(Message("assistant", text), cost=0.0)


def _value(part: Mapping[str, Any], whole: Mapping[str, Any], random: Random) -> Any:
    if "$ref" in part:
        return _value(whole["$defs"][part["$ref"].rpartition("/")[2]], whole, random)
    if "enum" in part or "const" in part:
        return random.choice(part.get("enum") or [part["const"]])
    if "anyOf" in part:
        return _value(part["anyOf"][-1], whole, random)
    match part.get("type"):
        case "object":
            return {name: _value(one, whole, random) for name, one in part.get("properties", {}).items()}
        case "array":
            return [_value(part.get("items", {}), whole, random) for _ in range(part.get("minItems", 1))]
        case "integer" | "number":
            return part.get("minimum", 0)
        case "boolean":
            return random.random() < 0.5
    return None if part.get("type") == "null" else "x" * part.get("minLength", 1)
