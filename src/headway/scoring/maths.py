"""Compare mathematics with math-verify.

It runs in a process of its own, which is this file: sympy can work for ever on an answer such as
9^{9^{9^9}}, and only a process can be stopped.
"""

from __future__ import annotations

import atexit
import json
import re
import subprocess
import sys
import threading
from importlib.util import find_spec

from headway.core.errors import HeadwayError, missing_extra
from headway.scoring.numbers import read_quantity
from headway.scoring.remarks import cuts
from headway.scoring.statements import Statement
from headway.scoring.text import plain

SECONDS_TO_COMPARE = 10.0
_LONGEST = 1000
_NOTATION = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|div|pm|cup|cap|in|le|ge|leq|geq|neq|begin|binom|log|ln|exp|sum|int"
    r"|(?:arc)?(?:sin|cos|tan|cot|sec|csc)|alpha|beta|gamma|theta|lambda|mathbb|overline)(?![a-zA-Z])"
    r"|[\w)}]\^[-\w({]"
)
_WORD = re.compile(r"(?<![\\a-zA-Z])(?!(?:sqrt|sin|cos|tan|log|exp)\b)(?:[a-zA-Z]{4,}|or\b|not\b|the\b|is\b)")
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{\w+\*?\}")
_DOLLARS = re.compile(r"(?<!\\)\$+((?:\\.|[^$\\])+)\$+|\\\((.+?)\\\)")

# Mathematics as it is typed, and as LaTeX has it.
_TYPED = [
    (re.compile(pattern), latex)
    for pattern, latex in (
        (r"(?:√|(?<![\\a-z])sqrt) ?\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}"),
        (r"√ ?(\d+(?:\.\d+)?|[a-zπ])", r"\\sqrt{\1}"),
        ("√", r"\\sqrt"),
        (r"π|(?<![\\a-zA-Z])pi(?![a-zA-Z])", r"\\pi "),
        (r"\*\*", "^"),
        (r"(?<=[\w)} ])[*·\u00d7](?=[\w(\\ ])", r"\\cdot "),
        ("∞", r"\\infty "),
    )
]


def needs_library(expected: str) -> bool:
    """Whether equal forms of this answer cannot be told without algebra."""
    return (
        _NOTATION.search(plain(expected)) is not None
        and _is_formula(expected)
        and not read_quantity(expected)
    )


def check_installed(purpose: str) -> None:
    if find_spec("math_verify") is None:
        raise missing_extra("math", purpose)


def formula_in(statement: Statement, expected: str) -> str | None:
    """The stated answer, if algebra could show it equal to the expected one where plain comparing cannot."""
    if statement.disowned:
        return None
    written = statement.text[: _LONGEST + 1]
    spans = _DOLLARS.findall(written)
    for text in (
        _as_latex(next(cuts(plain(written)))[0].rstrip(".")),
        *(["".join(spans[0])] if len(spans) == 1 else []),
    ):
        is_plain_number = read_quantity(expected) and (
            read_quantity(text) or not re.search(r"[-+*/\\^(\u221a]", text)
        )
        if len(text) <= _LONGEST and _is_formula(text) and _is_formula(expected) and not is_plain_number:
            return text
        if re.search(r"(?i)\b(?:not|or|than|unlikely|doubt)\b|n['\u2019]t\b", written):
            break
    return None


def _as_latex(text: str) -> str:
    for typed, latex in _TYPED:
        text = typed.sub(latex, text)
    return text.strip()


def _is_formula(text: str) -> bool:
    """Algebra would take a word for a product, and so find "evil" equal to "live"."""
    symbols = _ENVIRONMENT.sub("", _as_latex(plain(text)))
    return not _WORD.search(symbols) and re.search(r"[\d\\^+=/-]", symbols) is not None


class _Checker:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self._stop)

    def equal(self, given: str, expected: str) -> bool | None:
        """None if that could not be decided in time. It blocks."""
        with self._turn:
            process = self._process if self._process and self._process.poll() is None else self._start()
            assert process.stdin is not None
            assert process.stdout is not None
            limit = threading.Timer(SECONDS_TO_COMPARE, process.kill)
            limit.daemon = True
            limit.start()
            print(json.dumps([given, plain(expected), SECONDS_TO_COMPARE]), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            timed_out = not limit.is_alive() or process.poll() is not None
            limit.cancel()
            if not answer or timed_out:
                self._stop()
            return bool(json.loads(answer)) if answer else None

    def _start(self) -> subprocess.Popen[str]:
        self._stop()
        # In a session of its own, so that Ctrl-C does not end a comparison that a paid answer waits for.
        process = self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        if not process.stdout or not process.stdout.readline():
            raise HeadwayError('math-verify did not start. To see why, run: python -c "import math_verify"')
        return process

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _serve() -> None:
    import faulthandler

    from math_verify import LatexExtractionConfig, parse, verify

    def read(text: str) -> object:
        boxed = f"\\boxed{{{text}}}"
        return parse(boxed, [LatexExtractionConfig()], "no_fallback", "first_match", parsing_timeout=None)

    read("1")  # The parser is built on first use, which should not count against an answer.
    print("ready", flush=True)
    for line in sys.stdin:
        given, expected, seconds = json.loads(line)
        # If Headway is killed meanwhile, nobody else will end this.
        faulthandler.dump_traceback_later(seconds + 1, exit=True)
        equal = verify(read(_as_latex(expected)), read(given), timeout_seconds=None)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(bool(equal)), flush=True)


equal_formulas = _Checker().equal

if __name__ == "__main__":
    _serve()
