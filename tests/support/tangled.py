"""A random program of several chats, which writes down what it sent and got.

It is run with a seed, the path of its format and a file for its log, and needs only the standard library.
Each request says in its metadata how the server is to answer. Half of them ask for a stream.
"""

import itertools
import json
import os
import random
import sys
import threading
import urllib.error
import urllib.request

# Texts that several chats share. Every other text has a mark of its own, such as <17>.
SYSTEM, BRIEF_REPLY, BRIEF_QUESTION = "Be helpful.", "OK", "Go on."
marks, logs = itertools.count(1), []


def message(role, text, calls=(), call_id=None):
    return {"role": role, "text": text, "calls": list(calls), "id": call_id}


def marked(words):
    return f"<{next(marks)}> {words}, in words that are long enough."


def chat_items(sent):
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": "work", "arguments": json.dumps(call["input"])},
        }
        for call in sent["calls"]
    ]
    extras = {"tool_calls": calls} if calls else {"tool_call_id": sent["id"]} if sent["id"] else {}
    return [{"role": sent["role"], "content": sent["text"], **extras}]


def responses_items(sent):
    if sent["role"] == "tool":
        return [{"type": "function_call_output", "call_id": sent["id"], "output": sent["text"]}]
    calls = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": "work",
            "arguments": json.dumps(call["input"]),
        }
        for call in sent["calls"]
    ]
    return calls or [{"role": sent["role"], "content": sent["text"]}]


def anthropic_messages(history):
    """Results, and the user's words that come with them, are blocks of one message."""
    messages = []
    for sent in history:
        role = "assistant" if sent["role"] == "assistant" else "user"
        blocks = [{"type": "tool_use", "name": "work", **call} for call in sent["calls"]]
        if sent["role"] == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": sent["id"], "content": sent["text"]}]
        blocks = blocks or [{"type": "text", "text": sent["text"]}]
        if role == "user" and messages and messages[-1]["content"][-1]["type"] == "tool_result":
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    return messages


def body_of(history):
    if PATH == "messages":
        return {"system": history[0]["text"], "messages": anthropic_messages(history[1:]), "max_tokens": 99}
    if PATH == "responses":
        return {"input": [item for sent in history for item in responses_items(sent)]}
    return {"messages": [item for sent in history for item in chat_items(sent)]}


class Chat:
    def __init__(self, chance, task=None, caller=None):
        self.chance = random.Random(chance.random())
        self.history = [message("system", SYSTEM)]
        if not task and self.chance.random() < 0.3:
            self.history += [message("user", marked("Earlier")), message("assistant", marked("Back then"))]
        self.history.append(message("user", task or marked("First")))
        self.is_edited = self.chance.random() < 0.5
        self.log = []
        logs.append({"messages": self.log, "caller": caller})

    def send(self, wanted):
        """Give the reply, or None if the request failed. A reply is `wanted` as the server was told."""
        self.log += [sent for sent in self.history if not any(sent is known for known in self.log)]
        body = {"model": "own", "metadata": {"wanted": json.dumps(wanted)}, **body_of(self.history)}
        body["stream"] = self.chance.random() < 0.5
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        request = urllib.request.Request(
            f"{os.environ['OPENAI_BASE_URL']}/{PATH}", json.dumps(body).encode(), headers
        )
        try:
            got = urllib.request.urlopen(request).read().decode()
        except urllib.error.HTTPError:
            return None
        assert body["stream"] or wanted["text"] in got
        self.history.append(wanted)
        self.log.append(wanted)
        return wanted

    def ask(self, wanted):
        if self.chance.random() < 0.2:
            self.send(None)
            if self.chance.random() < 0.5 and PATH != "messages":
                self.history.append(message("user", marked("Once more")))
        return self.send(wanted)

    def turn(self, depth=0):
        """Use tools for a while, and give the answer."""
        while depth < 2 and self.chance.random() < 0.5:
            tasks = [marked("Task") for _ in range(self.chance.randint(1, 3))]
            calls = [{"id": f"call_{place}", "input": {"task": task}} for place, task in enumerate(tasks)]
            self.ask(message("assistant", "", calls))
            self.history += self.work(calls, depth)
            if self.chance.random() < 0.3:
                self.history.append(message("user", marked("Meanwhile")))
            self.edit()
        is_brief = not (depth or self.is_edited) and self.chance.random() < 0.5
        return self.ask(message("assistant", BRIEF_REPLY if is_brief else marked("Answer")))["text"]

    def work(self, calls, depth):
        """The calls run side by side. A sub-agent's task is in the arguments, or its answer in the result."""
        results = [message("tool", marked("Result"), call_id=call["id"]) for call in calls]

        def delegate(call, result, inner, passes_answer):
            answer = inner.turn(depth + 1)
            if passes_answer:
                result["quoted"] = answer
                result["text"] += answer

        threads = []
        for call, result in zip(calls, results, strict=True):
            if self.chance.random() < 0.3:
                task, passes_answer = call["input"]["task"], self.chance.random() < 0.5
                inner = Chat(self.chance, marked("Your task") + ("" if passes_answer else task), task)
                threads.append(threading.Thread(target=delegate, args=(call, result, inner, passes_answer)))
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return results

    def edit(self):
        """Cut what came before the latest reply, and perhaps put a summary in its place."""
        last = max(place for place, sent in enumerate(self.history) if sent["role"] == "assistant")
        if self.is_edited and self.chance.random() < 0.5:
            self.history[1:last] = [self.chance.choice([self.history[1], message("user", marked("Summary"))])]


def leave(status):
    with open(LOG, "w") as file:
        json.dump([log for log in logs if log["messages"]], file)
    sys.exit(status)


def main(chance):
    chats = [Chat(chance) for _ in range(chance.randint(1, 3))]
    for _ in range(chance.randint(2, 6)):
        chat = chance.choice(chats)
        chat.turn()
        is_brief = not chat.is_edited and chance.random() < 0.5
        chat.history.append(message("user", BRIEF_QUESTION if is_brief else marked("Next")))
        chat.edit()
    for chat in chats:
        if chance.random() < 0.3:
            chat.send(None)
    leave(chance.choice([0, 1]))


if __name__ == "__main__":
    SEED, PATH, LOG = sys.argv[1:]
    main(random.Random(SEED))
