"""A test that lacks a system program skips and says what to install. In CI it fails."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, script
from support.needs import PACKAGES

TESTS = """
from support.needs import need_program

def test_in_a_sandbox():
    need_program("bwrap")

def test_with_a_list_of_processes():
    need_program("ps")
"""


def run_tests(*flags, **variables):
    """Only the working folder is on the PATH."""
    Path("test_some.py").write_text(TESTS)
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    environment |= {"PATH": os.getcwd(), "PYTHONPATH": str(ROOT / "tests"), **variables}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    words = [sys.executable, "-m", "pytest", "-p", "conftest", "-p", "xdist.plugin", *flags]
    return subprocess.run(words, env=environment, capture_output=True, text=True)


def test_the_last_lines_say_what_to_install_also_with_workers():
    script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    ran = run_tests("-n1")
    broken, missing, totals = ran.stdout.splitlines()[-3:]
    assert ran.returncode == pytest.ExitCode.OK
    assert re.fullmatch(
        "1 test needs a bwrap that can run here.*No permissions to create new namespace", broken
    )
    assert missing == "1 test needs ps: sudo apt install procps"
    assert "2 skipped" in totals


def test_in_ci_a_missing_program_fails():
    ran = run_tests(CI="true")
    assert "2 failed" in ran.stdout
    assert "sudo apt install bubblewrap" in ran.stdout


def test_ci_installs_every_program():
    installed = re.search(r"PACKAGES=\((.*?)\)", (ROOT / ".ci/run").read_text(), re.DOTALL)[1].split()
    assert set(PACKAGES.values()) <= set(installed)
