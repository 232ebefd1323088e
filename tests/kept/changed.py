"""The kept runs that today's rules play differently. They still open and export as they were stored."""

import json
from collections import Counter

from support.calling import call

# By archive and name, as in a test's id, with the rule that changed. Every other run replays as it did.
RULES_CHANGED = {
    "5244c5d-tool": "A tool's argument is read differently.",
    "5244c5d-guard": "An action is read from a reply differently.",
    "5244c5d-own": "An action is read from a reply differently.",
    "5244c5d-planner": "The planner reads its plan differently.",
    "5244c5d-qa": "The task is given the whole reply.",
    "5244c5d-judged": "An answer is marked differently.",
    "5244c5d-gsm8k": "The task is given the whole reply.",
    "5244c5d-mmlu": "The task is given the whole reply.",
    "5244c5d-gaia": "An answer is marked differently.",
    "5244c5d-fork": "An action is read from a reply differently.",
    "5244c5d-ask": "A tool's argument is read differently.",
}
# These replay as they did, but a resume plays their remaining episodes differently.
RESUMED_DIFFERENTLY = {
    "5244c5d-native": "A mark is stored with its reason.",
    "5244c5d-nested": "A mark is stored with its reason.",
    "5244c5d-brittle": "An agent's exception is its failure.",
}


def assert_no_message_is_lost(kept_messages, messages):
    """A program's messages are now exported as it sent them, with its own ids of calls and in their order."""

    def said(message):
        functions = [tool_call["function"] for tool_call in message.get("tool_calls", ())]
        calls = [(function["name"], json.loads(function["arguments"])) for function in functions]
        return repr([message["role"], message["content"], calls])

    assert not Counter(map(said, kept_messages)) - Counter(map(said, messages))


def assert_says_that_the_rules_changed(result):
    assert result.status != 0
    assert "Headway's rules changed" in " ".join((result.out + result.err).split())


def assert_a_resume_keeps_what_had_ended(run, resume):
    def episodes():
        return call("export", run, "--format=episodes").lines

    ended = [episode for episode in episodes() if episode["outcome"] not in (None, "error")]
    resumed = resume()
    assert "Headway's rules changed" in " ".join((resumed.out + resumed.err).split())
    now = episodes()
    assert [episode for episode in ended if episode not in now] == []
