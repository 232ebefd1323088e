"""The agent's tools in a sandbox. They run again whenever the episode does, to bring its files back."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Callable
from typing import Any

from headway.core.context import Context, current_context, journal_of, on_branch
from headway.core.journal import TOOL, TOOLS_BRANCH
from headway.core.records import ToolResult
from headway.core.sandbox import CommandResult, without_times
from headway.core.secrets import outside_secret, with_bare_placeholders
from headway.core.text import clean, excerpt, to_json
from headway.sandbox.episode import MOST_OUTPUT, EpisodeSandbox, own_sandbox, problem_with, why_it_failed
from headway.tools.base import BadCall, Tool
from headway.tools.functions import Function

_SECONDS = 120.0


class Workspace:
    """Its methods are the tools, and their docstrings are what the model reads."""

    def __init__(self, timeout: Callable[[], float]) -> None:
        self._timeout = timeout

    async def bash(self, command: str) -> str:
        """Run a command in the working folder. Files last between commands; variables and cd do not."""
        return self._report(await self._run(command))

    async def python(self, code: str) -> str:
        """Run Python code in a new process, and get what it prints."""
        return self._report(await self._run("python3 -u -", code))

    async def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file."""
        return "".join((await self._read(path)).splitlines(keepends=True)[max(first_line, 1) - 1 :])

    async def write_file(self, path: str, content: str) -> str:
        """Create or replace a file."""
        await self._write(path, content)
        return f"Wrote {path}."

    async def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the text `old`, which must be in the file exactly once."""
        text = await self._read(path)
        if "\ufffd" in text:
            raise BadCall(f"{path} is not UTF-8 text, so it cannot be edited in this way.")
        if "\r\n" in text and "\r" not in old + new:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if not old or old not in text:
            raise BadCall(f"{path} does not have that text. Copy it exactly, with its indentation.")
        if (times := text.count(old)) > 1:
            raise BadCall(f"{path} has that text {times} times. Give more of the lines around it.")
        await self._write(path, text.replace(old, new))
        return f"Edited {path}."

    @property
    def _sandbox(self) -> EpisodeSandbox:
        context = current_context.get()
        assert context is not None
        return own_sandbox(context)

    async def _run(self, command: str, given: str = "") -> CommandResult:
        if problem := problem_with(command):
            raise BadCall(problem)
        return await self._sandbox.run_async(command, input=given, timeout=self._timeout())

    async def _read(self, path: str) -> str:
        result = await self._run(f"cat -- {shlex.quote(path)}")
        if not result.ok:
            raise BadCall(why_it_failed(result).removeprefix("cat: "))
        return result.output

    async def _write(self, path: str, content: str) -> None:
        folder = shlex.quote(posixpath.dirname(path) or ".")
        result = await self._run(f"mkdir -p -- {folder} && cat > {shlex.quote(path)}", content)
        if not result.ok:
            raise BadCall(f"{path} cannot be written: {why_it_failed(result)}")

    def _report(self, result: CommandResult) -> str:
        """A command that fails has still been run, as failing tests have. Only a limit is an error."""
        if result.limit is None:
            return (
                f"{result.output.rstrip()}\n(exit status {result.status})" if result.status else result.output
            )
        spec = self._sandbox.spec
        limits = {
            "time": f"{self._timeout():g} s",
            "memory": f"{spec.memory:,} MB of memory",
            "disk": f"{spec.disk:,} MB of disk",
            "processes": f"{spec.processes:,} processes",
            "output": f"{MOST_OUTPUT >> 20} MB of output",
        }
        raise BadCall(f"The command was stopped at the limit of {limits[result.limit]}.\n{result.output}")


class SandboxTool(Function):
    on_state = True
    uses_model = False

    def __init__(self, name: str) -> None:
        method = getattr(Workspace(lambda: self.options.timeout), name)
        super().__init__(Tool(method, timeout=_SECONDS), method)

    async def call(self, name: str, arguments: dict[str, Any], context: Context) -> ToolResult:
        """Its calls are on the task's side of the journal, so that files are rebuilt without the agent."""
        bound, journal, sandbox = self._bind(arguments), journal_of(context), own_sandbox(context)
        started, token = journal.clock(), current_context.set(context)
        try:
            now = await journal.control.unless_stopped(self.attempt(bound))
        finally:
            current_context.reset(token)
        timing = started, journal.clock() - started

        async def result(_: object) -> tuple[str, bool]:
            return now[0], now[1]

        text, ok = await on_branch(context, TOOLS_BRANCH).record_async(TOOL + name, result, arguments)
        before, after = (without_times(with_bare_placeholders(output)) for output in (text, now[0]))
        call = f"{name} {excerpt(to_json(arguments), 80)}"
        journal.check_rerun(call, text, now[0])
        if before != after and not (sandbox.has_differed or journal.replay_mask):
            sandbox.has_differed = True
            journal.control.notice(
                f"Episode {context.episode}, step {journal.step}: when {call} ran again in a fresh sandbox, "
                "its result differed from the recorded one. "
                "The agent gets the recorded one, but the files may differ."
            )
        return ToolResult(text, ok, timing)

    def bounded(self, text: str) -> str:
        """The end is kept too, since that is where a test runner or a traceback says most."""
        text, half = clean(text).strip("\n").rstrip() or "(no output)", self.options.max_output // 2 + 1
        if len(text) <= 2 * half:
            return text
        start, end = outside_secret(text, half), outside_secret(text, len(text) - half, forwards=True)
        return f"{text[:start]}\n({end - start:,} characters are left out.)\n{text[end:]}"


def sandbox_tools() -> list[SandboxTool]:
    return [SandboxTool(name) for name in ("bash", "python", "read_file", "write_file", "edit_file")]
