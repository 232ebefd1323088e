"""Run the command in this process, which is ten times quicker than in another."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

from headway.cli.main import _dispatch
from support import Ran


def call(*words):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = _dispatch(list(map(str, words)))
    return Ran(status, out.buffer.getvalue().decode(), err.getvalue())


def write_lines(name, rows):
    with open(name, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
