"""Cut a command short at seeded random points of its writing to the folder `out`.

It knows nothing of how Headway writes. A limit on the size of files makes the system end the process at an
exact byte, or fail the write as a full disk does. SIGKILL comes before the calls that open or rename a file.
"""

import json
import os
import resource
import runpy
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path
from random import Random

OUT = Path("out")
_EVENTS = ("open", "os.rename", "os.remove", "os.chmod", "os.mkdir", "os.truncate")
_KILLS_AT_A_BYTE, _FULL_DISKS, _KILLS_AT_A_CALL = 5, 2, 6


def cut_short(*words):
    """Return the whole result, and each try's `how`, `status`, `error` and `folder`: what became of `out`."""
    script = [sys.executable, "-P", __file__, *map(str, words)]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Path("cuts/whole"), json.loads(Path("cuts/tries.json").read_text())


def _run(words):
    from headway.cli.main import _dispatch

    if words[0].endswith(".py"):
        runpy.run_path(words[0])
        return 0
    return _dispatch(words)


def _watch(on_call):
    """Report each call that may change something in `out`, and whether it opens a file."""
    folder = os.path.abspath(OUT) + os.sep

    def hook(event, args):
        if event in _EVENTS and not isinstance(args[0], int) and os.path.abspath(args[0]).startswith(folder):
            is_open = event == "open"
            if not is_open or args[2] & (os.O_WRONLY | os.O_RDWR):
                on_call(is_open)

    sys.addaudithook(hook)


def _run_cut(words, how, call, byte):
    calls = iter(range(10**6))

    def on_call(_):
        if next(calls) != call:
            return
        if how == "call":
            os.kill(os.getpid(), signal.SIGKILL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if how == "byte" else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (byte, byte))

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _watch(on_call)
    try:
        os._exit(_run(words))
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _keep_as(name):
    """Move the result aside, and put the old files back."""
    OUT.rename(f"cuts/{name}")
    shutil.copytree("cuts/old", OUT)
    return f"cuts/{name}"


def _main(words):
    shutil.copytree(OUT, "cuts/old")
    opens = []
    _watch(opens.append)
    assert _run(words) == 0
    opens = opens.copy()
    written = [path for path in OUT.rglob("*") if path.is_file()]
    shortest = min(path.stat().st_size for path in written)
    _keep_as("whole")
    random, opening = Random(0), [call for call, is_open in enumerate(opens) if is_open]
    hows = ["byte"] * _KILLS_AT_A_BYTE + ["full"] * _FULL_DISKS
    plans = [(how, random.choice(opening), random.randrange(1, shortest)) for how in hows]
    plans += [
        ("call", call, 0) for call in random.sample(range(len(opens)), min(len(opens), _KILLS_AT_A_CALL))
    ]
    tries = []
    for number, plan in enumerate(plans):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            os.dup2(writing, 2)
            _run_cut(words, *plan)
        os.close(writing)
        with open(reading) as pipe:
            error = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        tries.append({"how": plan[0], "status": status, "error": error, "folder": _keep_as(number)})
    Path("cuts/tries.json").write_text(json.dumps(tries))


if __name__ == "__main__":
    _main(sys.argv[1:])
