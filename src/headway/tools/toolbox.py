"""The tools of one actor in one episode: find the one that is meant, get approval, and call."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from headway.core.cases import defaults_for
from headway.core.context import Context, case_of, in_parallel, journal_of, result_rule_of
from headway.core.errors import UsageError
from headway.core.messages import BY_KEYWORD, ToolCall, ToolSpec
from headway.core.records import Call
from headway.core.text import as_stored, clean, excerpt, to_json
from headway.tools.base import LONGEST_NAME, OUTCOME_UNKNOWN, BadCall, Source, arguments_of, with_digest
from headway.tools.person import approved_at_terminal

MOST_AT_ONCE = 16
_KEYWORD = re.compile(r"([\w-]+):?(?:\s+(.*))?", re.DOTALL)


class Tools:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        # The tool as the agent sees it, and the name that its source has for it.
        self._by_keyword: dict[str, tuple[Source, ToolSpec, str]] = {}

    async def open(self, context: Context) -> tuple[ToolSpec, ...]:
        listing = context.branch()
        offered = [(source, spec) for source in self._sources for spec in await source.specs(listing)]
        counts = Counter(spec.name.upper() for _, spec in offered)
        servers = [source for source in self._sources if not source.names_known]
        for source, spec in offered:
            name = spec.name
            # The user chose the other tools' names, so only a server's tool gives way.
            if counts[name.upper()] > 1 and source in servers:
                name = whole = f"mcp{servers.index(source) + 1}_{name}"
                if len(name) > LONGEST_NAME or name.upper() in (*counts, *self._by_keyword):
                    name = with_digest(name, whole)
            if name.upper() in self._by_keyword:
                raise twice(name)
            self._by_keyword[name.upper()] = source, replace(spec, name=name), spec.name
        return tuple(spec for _, spec, _ in self._by_keyword.values())

    def read(self, action: str) -> tuple[ToolCall, ...]:
        found = _KEYWORD.fullmatch(action)
        if found is None or found[1].upper() not in self._by_keyword:
            return ()
        name = self._by_keyword[found[1].upper()][1].name
        # "Pantry is empty" may well be an answer.
        return (ToolCall(BY_KEYWORD, name, found[2] or ""),) if found[1] in (name, name.upper()) else ()

    async def use(self, uses: tuple[ToolCall, ...], context: Context) -> list[Call]:
        strands = [partial(self._use, use) for use in uses[:MOST_AT_ONCE]]
        if any(self._works_on_state(use) for use in uses):
            calls = [call for strand in strands for call in await in_parallel(context, [strand])]
        else:
            calls = await in_parallel(context, strands)
        too_many = f"Error: not run. Make at most {MOST_AT_ONCE} calls at once."
        return calls + [Call(clean(use.name), {}, too_many, too_many) for use in uses[MOST_AT_ONCE:]]

    def _works_on_state(self, use: ToolCall) -> bool:
        found = self._by_keyword.get(use.name.upper())
        return found is not None and found[0].on_state

    async def _use(self, use: ToolCall, context: Context) -> Call:
        name, arguments, clock = use.name, dict[str, Any](), journal_of(context).clock
        try:
            if name.upper() not in self._by_keyword:
                names = ", ".join(spec.name for _, spec, _ in self._by_keyword.values())
                raise BadCall(f"There is no tool {excerpt(name, 60)!r}. The tools are: {names}.")
            source, spec, own_name = self._by_keyword[name.upper()]
            name = spec.name
            arguments = arguments_of(use, spec)
            if approve := source.options_for(own_name).approve:
                shown = use.arguments if use.id is BY_KEYWORD else to_json(arguments)
                await _get_approval(approve, name, shown, context)
            started = clock()
            result = await source.call(own_name, arguments, context)
        except BadCall as failure:
            text = clean(f"Error: {failure}")
            return Call(clean(name), as_stored(arguments), text, text)
        started, seconds = result.timing or (started, clock() - started)
        text, arguments = result.text, as_stored(arguments)
        failed = not result.ok or (source.may_report_failure and result_rule_of(context).fails(name, text))
        return Call(
            name,
            arguments,
            text,
            error=text if failed else None,
            seconds=seconds,
            started=started,
            attachments=result.attachments,
            has_result=result.ok or not OUTCOME_UNKNOWN.search(text),
            defaults=defaults_for(case_of(context), arguments, spec.parameters),
        )


async def _get_approval(approve: Any, name: str, shown: str, context: Context) -> None:
    decide = approved_at_terminal if approve is True else approve
    approved = await context.record_async("approval", decide, name, shown)
    if not isinstance(approved, bool):  # The string "no" must not pass for a yes.
        raise UsageError(f"An approval function returns True or False, not {approved!r:.40}.")
    if not approved:
        raise BadCall(f"{name} needs a person's approval, and did not get it. It was not run.")


def twice(name: str) -> UsageError:
    return UsageError(f"Two tools are called {name}. Give one another name: NAME=SOURCE.")
