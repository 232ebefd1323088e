"""From parsed flags to the library's options and tools."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from headway.agents.definitions import as_tool
from headway.core.errors import UsageError, unknown_name
from headway.files.text import read_text
from headway.runner.spec import Options
from headway.tools.base import Tool


def tools_of(args: Namespace) -> list[Tool]:
    limits = {"timeout": args.tool_timeout, "max_output": args.tool_max_output}
    limits = {name: value for name, value in limits.items() if value is not None}
    tools = [as_tool(Tool(written, **limits), Path.cwd()) for written in args.tool or ()]
    names = [(tool.name or _default_name(tool.source)).upper() for tool in tools]
    for term in ("approve", "safe_to_repeat"):
        for name in getattr(args, term) or ():
            if name.upper() not in names:
                raise unknown_name("--tool", name, names, "A tool in an agent's file has its terms there.")
            change: dict[str, Any] = {term: True}
            tools = [
                replace(tool, **change) if own == name.upper() else tool
                for tool, own in zip(tools, names, strict=True)
            ]
    return tools


def _default_name(source: str) -> str:
    if source.startswith(("mcp:", "files:")):
        return source.partition(":")[0]
    return source.rpartition(":")[2] if ":" in Path(source).name else Path(source).stem.replace("-", "_")


def options_of(args: Namespace) -> dict[str, Any]:
    options = {name: value for name, value in vars(args).items() if name in Options.__optional_keys__}
    if options.get("extra"):
        options["extra"] = {key: _json_or_text(value) for key, value in options["extra"]}
    if getattr(args, "prompt_file", None) is not None:
        what = "persona" if hasattr(args, "question") else "system prompt"
        options["system_prompt"] = read_text(args.prompt_file, what).strip()
        if not options["system_prompt"]:
            raise UsageError(f"The {what} {args.prompt_file} is empty.")
    return options


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
