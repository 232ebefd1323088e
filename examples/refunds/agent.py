"""A shop's refund agent on the OpenAI SDK. It knows nothing of Headway."""

import json
import os
import sys

from openai import OpenAI

POLICY = "Look the order up, then refund what was paid. A shipped order keeps its postage of 5."
ORDERS = {
    "A1": {"paid": 40, "shipped": False},
    "B2": {"paid": 60, "shipped": True},
    "C3": {"paid": 25, "shipped": False},
}


def look_up(order: str) -> dict:
    """Say what was paid for an order, and whether it has shipped."""
    return ORDERS.get(order, {"error": f"There is no order {order}."})


def refund(order: str, amount: int) -> dict:
    """Pay money back."""
    return {"order": order, "refunded": amount}


def describe(function, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    definition = {"name": function.__name__, "description": function.__doc__, "parameters": schema}
    return {"type": "function", "function": definition}


functions = {"look_up": look_up, "refund": refund}
tools = [describe(look_up, order="string"), describe(refund, order="string", amount="integer")]
client, model = OpenAI(), os.environ.get("MODEL", "gpt-6-luna")
messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": sys.stdin.read().strip()}]
while True:
    message = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = functions[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
print(message.content)
