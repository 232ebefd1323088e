#!/usr/bin/env python3
"""Run a command in the project's own virtual environment, setting that up first if need be.

python3 dev.py headway run mastermind --agent solver
python3 dev.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
EXTRA_FOR = {
    "headway": "local",
    "python": "local,voice",
    "pytest": "test",
    "ruff": "lint",
    "mypy": "lint",
    "lint-imports": "lint",
}


def set_up(extra: str) -> None:
    stamp = VENV / f"has-{extra}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing Headway with the extra '{extra}' into {VENV}. This is done once.", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except (subprocess.CalledProcessError, SystemExit):
            sys.exit(
                "This Python cannot make a virtual environment. On Debian or Ubuntu: apt install python3-venv"
            )
    install = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"]
    if extra == "local":
        install.append("openai")  # For the agent that the README records.
    done = subprocess.run(install, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\nThe installation failed. Mend the cause above, and run this command again.")
    stamp.write_text(wanted)


def main(command: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Headway needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not command or command[0] not in EXTRA_FOR:
        sys.exit(f"Usage: python3 dev.py {{{','.join(EXTRA_FOR)}}} [ARGUMENT]...")
    set_up(EXTRA_FOR[command[0]])
    if command[:2] == ["headway", "pickem"]:
        set_up("survivor")
    program = str(PROGRAMS / command[0])
    if os.name == "nt":  # There, exec would return to the shell at once.
        sys.exit(subprocess.call([program, *command[1:]]))
    os.execv(program, [program, *command[1:]])


if __name__ == "__main__":
    main(sys.argv[1:])
