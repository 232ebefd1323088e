"""A script that stands in for a model, so that the example needs no key. It forgets the postage."""

import json
import re

import headway


class StandIn:
    async def complete(self, request):
        question = next(message.text for message in request.messages if message.role == "user")
        results = [json.loads(message.text) for message in request.messages if message.role == "tool"]
        order = re.search(r"[A-Z]\d+", question)[0]
        if not results:
            return call("look_up", order=order)
        if "paid" in results[-1]:
            return call("refund", order=order, amount=results[-1]["paid"])
        answer = results[-1].get("error") or f"I have refunded {results[-1]['refunded']}."
        return headway.Reply(headway.Message("assistant", answer), cost=0.0)


def call(tool, **arguments):
    tool_call = headway.ToolCall(f"call_{tool}", tool, json.dumps(arguments))
    return headway.Reply(headway.Message("assistant", "", (tool_call,)), finish="tool_calls", cost=0.0)
