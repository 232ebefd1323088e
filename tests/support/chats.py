"""Chats with scripted words on both sides."""

import re

import headway
from headway.apps.chat.channel import Terminal
from headway.apps.chat.history import History
from headway.apps.chat.home import Home
from headway.apps.chat.profile import Profile
from headway.apps.chat.service import Chat
from headway.apps.chat.session import Remarks
from headway.apps.chat.settings import Settings
from headway.runner.background import wait_for
from headway.runner.scheduler import RunListener

WORDS_ONLY = '[recall]\nembedder = "none"\nrerank = false\n'


def scripted(last_message, changes=None, reply="Noted.", has_ended="yes"):
    """Unless `changes` says otherwise, "My dog name is Rex" adds dog_name, or changes it. Pets gather."""
    if last_message.endswith("stopped being true?"):
        return has_ended
    if "\n\nForget " in last_message:
        return "none"
    if not last_message.startswith("Known:"):
        return reply
    known, words = last_message.partition("\n\n")[0], last_message.rpartition("User: ")[2]
    lines = []
    for key, value in re.findall(r"[Mm]y ([a-z ]+) is (\w+)", words):
        old = key != "pets" and re.search(f"^{key.replace(' ', '_')}: .*", known, re.MULTILINE)
        lines.append(f"Change {old[0]} -> {value}" if old else f"Add {key}: {value}")
    return "\n".join(
        [f"News: The user says {words}", "Kind: lasting", *(lines if changes is None else changes)]
    )


def model(**script):
    return headway.ScriptedModel(lambda request: scripted(request.messages[-1].text, **script))


def serve(server, **script):
    """Make the server a chat's model, and give the command's words."""
    server.respond = lambda call: scripted(call.body["messages"][-1]["content"], **script)
    Home().create().settings.write_text(WORDS_ONLY)
    return ["chat", "--no-voice", *server.flags()]


class Typed(Terminal):
    def __init__(self, lines):
        self.screen = []
        self._lines = iter(lines)
        super().__init__(self.screen.append)

    async def listen(self, on_speech):
        line = next(self._lines, None)
        return line() if callable(line) else line


def talk(*lines, using=None, user=None, channel=None, settings=None, **options):
    """One chat in this process. It gives all that was shown."""
    channel, notices = channel or Typed(lines), []
    settings = settings or Settings(embedder="none", rerank=False)
    chat = Chat(History(Home(user)), settings, channel, Remarks(notices.append), using or model(), options)
    wait_for(chat.run(RunListener()))
    run = chat.runs[-1]
    assert run.status == "finished", run.problems
    return "".join([*getattr(channel, "screen", ()), *notices])


def profile(user=None):
    return Profile(History(Home(user))).read()


def set_profile(facts):
    Profile(History(Home())).change(lambda _: facts, "")


def prompts(using):
    """The requests for replies, each as one text."""
    asked = [request for request in using.requests if request.on_text]
    return ["\n".join(message.text for message in request.messages) for request in asked]
