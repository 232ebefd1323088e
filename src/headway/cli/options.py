"""From parsed flags to the library's options and tools."""

from __future__ import annotations

import json
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.options import OPTIONS
from headway.files.text import FILES_READ, read_text
from headway.store.schema import store_path


def by_actor(written: list[str] | None) -> tuple[list[str], dict[str, str]]:
    """The plain values of --agent or --model, and those written as ACTOR=VALUE."""
    found = [re.fullmatch(r"(?:([\w-]+)=)?(.*)", one, re.DOTALL) for one in written or ()]
    pairs = [(one[1], one[2]) for one in found if one]
    return [value for actor, value in pairs if not actor], {actor: value for actor, value in pairs if actor}


def tool_overrides_of(args: Namespace) -> dict[str, dict[str, Any]]:
    limits = {"timeout": args.tool_timeout, "max_output": args.tool_max_output}
    terms: dict[str, dict[str, Any]] = {
        "*": {name: value for name, value in limits.items() if value is not None}
    }
    for term in ("approve", "safe_to_repeat"):
        for name in getattr(args, term) or ():
            terms.setdefault(name.upper(), {})[term] = True
    return terms


def options_of(args: Namespace) -> dict[str, Any]:
    options = {name: value for name, value in vars(args).items() if name in OPTIONS}
    if options.get("extra"):
        options["extra"] = {key: _json_or_text(value) for key, value in options["extra"]}
    if prices := dict(options.get("price") or ()):
        options["price"], options["prices"] = prices.pop("", None), prices or None
    if getattr(args, "prompt_file", None) is not None:
        what = "persona" if hasattr(args, "question") else "system prompt"
        options["system_prompt"] = read_text(args.prompt_file, what).strip()
        if not options["system_prompt"]:
            raise UsageError(f"The {what} {args.prompt_file} is empty.")
    return options


def check_output(path: Path, db: str | None, inputs: Iterable[str | Path | None] = ()) -> None:
    """Before anything is paid for."""
    if path.resolve() in [store_path(db), *FILES_READ, *(Path(one).resolve() for one in inputs if one)]:
        raise UsageError(f"That would overwrite {path}. Give the output another name.")
    try:
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
