"""The flags of the chat and of the pick-em agent."""

from pathlib import Path

from headway.cli import flags
from headway.cli.flags import Parser


def chat(parser: Parser) -> None:
    flag = parser.add_argument
    flag("words", nargs="*", metavar="novoice|debug", help="the same as --no-voice and --debug")
    _user(parser)
    flag("--no-voice", action="store_true", help="type and read, in place of speaking and listening")
    flag("--debug", action="store_true", help="show facts as they are noted, and turns as they are recalled")
    flag("--model", metavar="SPEC", help="provider/name (default: the settings', or a local model)")
    flag("--config", metavar="FILE", help="the settings (default: chat.toml in `headway profile path`)")
    flag("--listen-to", action="append", type=Path, metavar="WAV", help="hear this, not the microphone")
    flag("--speak-to", type=Path, metavar="WAV", help="write the replies here, not to the speaker")
    flag(
        "--import", dest="source", metavar="DIR", help="take over another chat program's profile and settings"
    )
    flags.paying(parser)
    flags.connecting(parser)


def profile(parser: Parser) -> None:
    actions = (
        "show (the default), edit, set KEY VALUE, add KEY VALUE, remove KEY [VALUE], history [KEY], "
        "undo [NUMBER], forget KEY [VALUE], or path"
    )
    parser.add_argument("action", nargs="?", default="show", metavar="ACTION", help=actions)
    parser.add_argument("words", nargs="*", metavar="WORD", help="what the action takes")
    _user(parser)


def _user(parser: Parser) -> None:
    parser.add_argument("--user", metavar="NAME", help="each user has their own files (default: default)")
