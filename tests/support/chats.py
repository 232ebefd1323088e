"""Chats with scripted words on both sides."""

import json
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


def scripted(last_message, facts=None, reply="Noted.", still_true="yes"):
    """Unless `facts` says otherwise, "My dog name is Rex" gives {"dog_name": "Rex"}."""
    if last_message.endswith("still true?"):
        return still_true
    if not last_message.startswith("Known: "):
        return reply
    words = last_message.rpartition("User: ")[2]
    stated = {key.replace(" ", "_"): value for key, value in re.findall(r"[Mm]y ([a-z ]+) is (\w+)", words)}
    return json.dumps(stated if facts is None else facts)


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

    async def listen(self):
        line = next(self._lines, None)
        return line() if callable(line) else line


def talk(*lines, using=None, user=None, channel=None, settings=None, **options):
    """One chat in this process. It gives all that was shown."""
    channel, notices = channel or Typed(lines), []
    settings = settings or Settings(embedder="none", rerank=False)
    chat = Chat(History(Home(user)), settings, channel, Remarks(notices.append), using or model(), options)
    wait_for(chat.run(RunListener()))
    run = headway.load(db=Home(user).runs)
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
