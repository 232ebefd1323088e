"""A user's programs, cases and logs, the runs that are kept of them, and what their model says.

The programs use only the standard library and relative paths, so they run wherever they are unpacked.
"""

import json
import re

from support.wires import Answer

AGENT = '''
"""A lead that hands a question to a sub-agent, which looks at the stock."""

import json
import os
import sys
import urllib.error
import urllib.request


def ask(model, messages, tool):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": tool, "parameters": schema}}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": model, "messages": messages, "tools": tools}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    )
    try:
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        sys.exit(f"HTTP {error.code}")


def converse(model, question, tool):
    messages = [{"role": "system", "content": f"You are the {model}."}, {"role": "user", "content": question}]
    while True:
        messages.append(message := ask(model, messages, tool.__name__))
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def stock(text):
    return f"{len(text)} of {text}"


def delegate(text):
    return converse("clerk", text, stock)


print(converse("lead", sys.argv[1] if sys.argv[1:] else sys.stdin.read().strip(), delegate))
'''
STREAMING_AGENT = '''
"""It streams one reply in each of the two other formats."""

import json
import os
import urllib.request


def stream(url, headers, **body):
    data = json.dumps({"model": "greeter", "stream": True, **body}).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as reply:
        print(reply.read().count(b"data:"), "events")


stream(
    os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
    {"x-api-key": os.environ["ANTHROPIC_API_KEY"]},
    max_tokens=50,
    messages=[{"role": "user", "content": "Good morning."}],
)
stream(
    os.environ["OPENAI_BASE_URL"] + "/responses",
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    input=[{"role": "user", "content": "Good evening."}],
)
'''
SHOP = '''
import headway


class Shop:
    def __init__(self, case):
        self.left = int(case["paid"])

    def refund(self, amount: int) -> str:
        """Pay money back."""
        if amount > self.left:
            raise ValueError("That is more than was paid.")
        self.left -= amount
        return f"{self.left} is left."


def money_left(episode):
    return headway.Score(episode.state.left, "From the till.")
'''
PARITY = """
import headway


class Parity:
    def reset(self, seed, context):
        self.number = context.random.randrange(1000)
        return f"<{self.number}>"

    def step(self, action):
        return headway.Feedback("Thanks.", solved=action == ("even", "odd")[self.number % 2], done=True)
"""


def _lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


_REFUND = {"id": "a", "type": "function", "function": {"name": "refund", "arguments": '{"amount": 5}'}}
_LOGS = [
    {
        "id": "chat",
        "team": "north",
        "expected_calls": [{"name": "refund", "arguments": {"amount": 9}}],
        "scores": {"stars": 2},
        "messages": [
            {"role": "system", "content": "Be kind."},
            {"role": "user", "content": "Refund 9 €, please."},
            {"role": "assistant", "content": None, "tool_calls": [_REFUND]},
            {"role": "tool", "tool_call_id": "a", "content": "Done."},
            {"role": "assistant", "content": "Sent.", "usage": {"prompt_tokens": 30, "completion_tokens": 2}},
        ],
    },
    {
        "id": "messages",
        "team": "south",
        "success": True,
        "messages": [
            {"role": "user", "content": "Where is my parcel?"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "b", "name": "track", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": "Leeds"}]},
            {"role": "assistant", "content": [{"type": "text", "text": "In Leeds."}]},
        ],
    },
    {"messages": [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}]},
]
_CODE = {"files": {"m.py": "# Empty.\n"}, "test_files": {"check.py": "import m\nassert m.double(2) == 4\n"}}
FILES = {
    "agent.py": AGENT,
    "streaming_agent.py": STREAMING_AGENT,
    "shop.py": SHOP,
    "eggs.csv": "question,answer\nHow many eggs?,4\nHow many eggs are left?,5\n",
    "refunds.csv": "id,paid,user_script,expected_calls\n"
    "full,40,Refund my order.|Thanks.,refund(amount=40)\n"
    "less,25,Refund my order.|Thanks.,refund(amount=25)\n",
    "logs.jsonl": _lines(_LOGS),
    "code.jsonl": _lines(
        {"question": f"Write double(x) in m.py, {how}.", **_CODE} for how in ("now", "soon")
    ),
    "pictures.csv": "question,answer,attachments\nWhat is it?,noise,a.png; b.pdf\nAnd this?,a cat,a.png\n",
    "parity.py": PARITY,
    "prompt.txt": "Is it even or odd?",
}

_RECORD = ["record", "--price=1,10"]
_PROGRAM = ["--", "python3", "agent.py", "How many eggs?"]
_CASES = ["run", "qa", "--concurrency=1"]
_WITH_TOOLS = [*_CASES, "--agent=persona", "--native"]
# For each run: its command, and how many calls the model answers before its stopped twin is stopped.
RUNS = {
    "recorded": ([*_RECORD, *_PROGRAM], 3),
    "streamed": ([*_RECORD, "--", "python3", "streaming_agent.py"], None),
    "exec": ([*_CASES, "--set=data=eggs.csv", "--agent=exec:python3 agent.py"], 6),
    "state": (
        [
            *(*_WITH_TOOLS, "--model=openai/cashier", "--set=data=refunds.csv", "--set=state=shop.py:Shop"),
            *("--scorer=left=shop.py:money_left", "--scorer=polite=rubric:It is polite."),
            *("--judge=openai/referee", "--tag=commit=abc123"),
        ],
        5,
    ),
    "sandbox": (
        [
            *(*_WITH_TOOLS, "--model=openai/coder", "--set=data=code.jsonl", "--sandbox=bwrap"),
            "--scorer=success=command:python3 check.py",
        ],
        4,
    ),
    "picture": ([*_CASES, "--model=openai/viewer", "--set=data=pictures.csv"], 1),
}
GAMES = [("BUF", "KC", "KC -6.5"), ("DAL", "PHI", "PHI -2.5"), ("LV", "LA", "LA -1.5")]
# A search is known by its settings. These have no path, so that it is the same search in another folder.
SEARCH = [
    *("improve", "parity:Parity", "--episodes=25", "--agent=persona", "--system-prompt=prompt.txt"),
    "--model=openai/learner",
    *("--candidates=1", "--examples=2", "--concurrency=1", "--out=better.txt", "--json"),
]


def _calling(name, **arguments):
    return Answer(calls=((name, arguments),))


_BY_TURN = {
    "lead": [_calling("delegate", text="Count the eggs."), "4"],
    "clerk": [_calling("stock", text="eggs"), "There are 4."],
    "greeter": [Answer("Hello to you.")],
    "cashier": [_calling("refund", amount=40), "I have seen to it.", "Goodbye."],
    "referee": [json.dumps({"analysis": "It says goodbye.", "conclusion": True})],
    "coder": [
        _calling("write_file", path="m.py", content="def double(x):\n    return 2 * x\n"),
        _calling("bash", command="cat m.py"),
        "It is written.",
    ],
    "viewer": ["ACTION: noise"],
}


def respond(call):
    """The reply depends on the request alone."""
    model, messages = call.body["model"], call.body.get("messages") or call.body["input"]
    if model == "reader":
        return "- blue has key"
    if model == "learner":  # It knows every other case, and all of them once it has examples.
        number = int(re.findall(r"<(\d+)>", messages[-1]["content"])[-1])
        return "STOP " + ("odd" if number % 2 and "Examples:" in messages[0]["content"] else "even")
    return _BY_TURN[model][sum(message["role"] == "assistant" for message in messages)]
