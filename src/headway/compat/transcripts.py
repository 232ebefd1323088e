"""Read files of transcripts, all of them, before anything is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from headway.analysis.diagnosis import LABELS
from headway.analysis.episodes import FORMAT_VERSION
from headway.compat.atif_jobs import from_atif, is_harbors, trajectory_files
from headway.core.cases import expected_calls_in, read_id, read_tool_names
from headway.core.episode import SUCCESS, Score
from headway.core.errors import UsageError
from headway.core.records import OUTCOMES, Outcome
from headway.core.text import clean, excerpt, to_json
from headway.core.tool_results import patterns_in
from headway.files.json_rows import json_values
from headway.files.row import column_key, numbered, row_error
from headway.files.rows import read_data_text
from headway.models.keys import guard_known_keys
from headway.runner.importing import Transcript
from headway.wire.formats import read_log
from headway.wire.tool_definitions import schemas_of

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".gz")
# Any other field of a line is a column of its case.
_OWN_FIELDS = frozenset(
    [
        "format",
        "episode",
        "case",
        "outcome",
        "success",
        "cause",
        "finding",
        "error",
        "answer",
        "scores",
        "reasons",
        "started",
        "seconds",
        "row",
        "expected_calls",
        "checked_tools",
        "calls",
        "steps",
        "messages",
        "system",
        "instructions",
        "tools",
    ]
)
# In another program's log these may mean anything.
_ALSO_COLUMNS = frozenset({"format", "episode", "outcome", "cause", "error", "answer"})
_STEP_NUMBERS = (
    "progress",
    "reward",
    "time",
    "model_started",
    "model_seconds",
    "input_tokens",
    "output_tokens",
    "cost",
)
_LARGEST_NUMBER = 2**53


def read_transcripts(paths: Sequence[Path], checked_tools: tuple[str, ...] = ()) -> list[Transcript]:
    guard_known_keys()
    transcripts: list[Transcript] = []
    for path in [file for given in paths for file in _files_in(given.expanduser())]:
        before = len(transcripts)
        for line, fields in _lines_in(path):
            try:
                transcripts.append(_transcript(from_atif(path, fields), checked_tools))
            except UsageError as error:
                raise row_error(path, line, str(error)) from None
        if len(transcripts) == before:
            raise UsageError(f"{path} has no transcript.")
    return transcripts


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    trajectories = list(trajectory_files(path))
    files = [
        one for one in path.iterdir() if one.suffix.lower() in _SUFFIXES and not one.name.startswith(".")
    ]
    if trajectories:
        files = [one for one in files if not is_harbors(one)]
    if not files and not trajectories:
        raise UsageError(f"The folder {path} has no .json or .jsonl file.")
    # So that 2.json comes before 10.json.
    return sorted(files, key=lambda file: (len(file.name), file.name)) + trajectories


def _lines_in(path: Path) -> Iterator[tuple[int, Any]]:
    """A file has transcripts, a list of them, or the messages of just one."""
    values = json_values(path, read_data_text(path, "file of transcripts"))
    if values and all(_is_message(value) for _, value in values):
        yield values[0][0], {"messages": [value for _, value in values]}
        return
    for line, value in values:
        if not isinstance(value, list):
            yield line, value
        elif value and _is_message(value[0]):
            yield line, {"messages": value}
        else:
            yield from ((numbered(number, line), _as_fields(one)) for number, one in enumerate(value, 1))


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "messages" not in value and ("role" in value or "call_id" in value)


def _as_fields(value: Any) -> Any:
    return {"messages": value} if isinstance(value, list) else value


def _transcript(written: Any, checked_tools: tuple[str, ...]) -> Transcript:
    if not isinstance(written, dict):
        raise UsageError("A transcript is a JSON object with messages.")
    fields = {column_key(name): value for name, value in written.items()}
    if "messages" not in fields:
        raise UsageError(f"It has no messages, and is not ATIF. Its fields are: {excerpt(', '.join(fields))}")
    if type(fields.get("format")) is int and fields["format"] > FORMAT_VERSION:
        raise UsageError(
            f"It has format {fields['format']}, and this Headway reads up to {FORMAT_VERSION}. Upgrade it."
        )
    case = fields.get("case")
    row = case if isinstance(case, dict) else _of_type(fields, "row", dict) or {}
    row = {column_key(name): cell for name, cell in row.items()}
    own = _OWN_FIELDS if type(fields.get("format")) is int else _OWN_FIELDS - _ALSO_COLUMNS
    row |= {name: cell for name, cell in fields.items() if name not in own}
    patterns_in(row)  # A bad one is named here, with its line.
    # Headway exports an episode that failed before its first message too.
    is_empty = "format" in fields and fields["messages"] == []
    turns = (
        [] if is_empty else read_log(fields["messages"], fields.get("system") or fields.get("instructions"))
    )
    replies = [turn for turn in turns if turn.message.role == "assistant"]
    for turn in replies:
        turn.figures = _figures(
            turn.figures | {"model": turn.figures["model"] or row.get("model")} if turn.figures else {}
        )
    steps = _of_type(fields, "steps", list) or []
    if len(steps) == len(replies) and all(isinstance(step, dict) for step in steps):
        for turn, step in zip(replies, steps, strict=True):
            turn.figures = _figures(step)
    return Transcript(
        turns,
        read_id(row.get("id") if case is None or isinstance(case, dict) else case),
        row,
        expected_calls_in(row | fields),
        read_tool_names(fields.get("checked_tools", row.get("checked_tools"))) or checked_tools,
        *_ending(fields),
        scores=_scores(fields),
        calls=[
            _call_figures(call) for call in _of_type(fields, "calls", list) or () if isinstance(call, dict)
        ],
        finding=_finding(fields, len(replies)),
        started=_number(fields.get("started")),
        seconds=_number(fields.get("seconds")),
        schemas=schemas_of(fields.get("tools")),
    )


def _ending(fields: dict[str, Any]) -> tuple[Outcome | None, bool, str | None]:
    """The outcome if one is given, whether it had finished, and its error."""
    success, error = fields.get("success"), _of_type(fields, "error", str)
    success = (
        {"true": True, "false": False}.get(success.lower(), success) if isinstance(success, str) else success
    )
    if success is None and fields.get("outcome") not in OUTCOMES and (score := _scores(fields).get(SUCCESS)):
        success = score.value >= 1
    if success not in (None, True, False):
        raise UsageError(f"Its success must be true or false, not {excerpt(to_json(success), 40)}.")
    outcome = next((known for known in OUTCOMES if known == fields.get("outcome")), None)
    if success is not None and (bool(success) != (outcome == "solved") or outcome in (None, "error")):
        outcome = "solved" if success else "failed"
    is_ours = type(fields.get("format")) is int
    finished = outcome is not None or not is_ours or fields.get("outcome", "") is not None
    # Another program's `error` need not mean that the agent raised an exception.
    return outcome, finished, clean(error) if error and (is_ours or outcome == "error") else None


def _scores(fields: dict[str, Any]) -> dict[str, Score]:
    scores, reasons = {}, _of_type(fields, "reasons", dict) or {}
    for name, given in (_of_type(fields, "scores", dict) or {}).items():
        value, reason = (
            (given.get("value"), given.get("reason")) if isinstance(given, dict) else (given, None)
        )
        if isinstance(value, bool) or (isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER):
            scores[clean(name)] = Score(value, clean(str(reason or reasons.get(name) or "")))
        elif value is not None:
            raise UsageError(f"Its score {name!r:.60} must be a number, true or false.")
    return scores


def _finding(fields: dict[str, Any], steps: int) -> dict[str, Any] | None:
    """Only a cause that the messages alone might not show again. Expected calls are always checked anew."""
    cause, found = fields.get("cause"), _of_type(fields, "finding", dict) or {}
    if not isinstance(cause, str) or cause not in LABELS or cause.endswith(("_call", "_arguments")):
        return None
    step = found.get("step")
    texts = {name: _of_type(found, name, str) for name in ("tool", "detail")}
    return {"cause": cause, "step": step if type(step) is int and 0 <= step <= steps else steps, **texts}


def _figures(step: dict[str, Any]) -> dict[str, Any]:
    figures = {name: _number(step.get(name)) for name in _STEP_NUMBERS}
    figures["reward"] = _number(step.get("reward"), -_LARGEST_NUMBER)
    return figures | {
        "valid": _of_type(step, "valid", bool),
        "model": clean(_of_type(step, "model", str) or "") or None,
    }


def _call_figures(call: dict[str, Any]) -> dict[str, Any]:
    figures = {"name": call.get("name"), **{name: _number(call.get(name)) for name in ("seconds", "started")}}
    figures["has_result"] = call.get("has_result") is not False
    figures["defaults"] = _of_type(call, "defaults", dict) or {}
    return figures | ({"failed": call["error"] not in (None, False)} if "error" in call else {})


def _number(value: Any, lowest: float = 0) -> float | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number and lowest <= value < _LARGEST_NUMBER / 1000 else None


def _of_type(fields: dict[str, Any], name: str, kind: type) -> Any:
    return fields[name] if isinstance(fields.get(name), kind) else None
