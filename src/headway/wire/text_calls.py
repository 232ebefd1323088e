"""Parse a tool call that a server left in the text, in the form that its model was trained to write."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from headway.core.messages import STRICT_JSON, ToolCall, ToolSpec
from headway.core.text import clean, to_json
from headway.wire.decoding import arguments_text

# DeepSeek's marks have a full-width bar, and a low block for a space.
_DEEPSEEK = "<\uff5ctool\u2581{}\uff5c>"
_DEEPSEEK_CALLS = _DEEPSEEK.format("calls\u2581begin")
_DEEPSEEK_CALL = _DEEPSEEK.format("call\u2581begin")
_DEEPSEEK_SEPARATOR = _DEEPSEEK.format("sep")
_DEEPSEEK_END = _DEEPSEEK.format("calls?\u2581end")

_JSON_OPENINGS = (
    "<tool_call>",
    "<tool_calls>",
    "<TOOLCALL>",
    "<|tool_call|>",
    "<|python_tag|>",
    "[TOOL_CALLS]",
)
OPENINGS = (
    *_JSON_OPENINGS,
    "<function=",
    "<|tool_call>",
    "<|tool_calls_section_begin|>",
    "<|tool_call_begin|>",
    _DEEPSEEK_CALLS,
    _DEEPSEEK_CALL,
)
# Whether a call begins at a place is known from this many characters.
LONGEST_HEAD = 200

_NAME = r"(?P<name>[\w.-]+)"
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
# JSON with no mark before it, as Llama writes a call.
BARE_HEAD = re.compile(
    r'(?:\[\s*)?\{\s*(?:"type"\s*:\s*"function"\s*,\s*(?:"function"\s*:\s*\{\s*)?)?'
    r'"name"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters)"'
)
_JSON_HEAD = re.compile(rf"(?:{'|'.join(map(re.escape, _JSON_OPENINGS))})\s*(?=[{{\[]|\Z)")
# Qwen's XML, and Llama's tag around JSON.
_FUNCTION_HEAD = re.compile(rf"(?:<tool_call>\s*)?<function={_NAME}>\s*")
_GLM_HEAD = re.compile(rf"<tool_call>\s*{_NAME}\s*(?=<arg_key>|</tool_call>)")
# The name, and then the arguments as JSON: Mistral, Kimi, and DeepSeek's two forms.
_DEEPSEEK_START = rf"(?:{_DEEPSEEK_CALLS}\s*)?{_DEEPSEEK_CALL}"
_NAMED_HEADS = (
    re.compile(rf"\[TOOL_CALLS\]\s*{_NAME}(?:\[CALL_ID\]\w+)?(?:\[ARGS\]\s*|(?=\{{))"),
    re.compile(
        rf"(?:<\|tool_calls_section_begin\|>\s*)?<\|tool_call_begin\|>\s*{_NAME}(?::\d+)?\s*"
        r"<\|tool_call_argument_begin\|>\s*"
    ),
    re.compile(rf"{_DEEPSEEK_START}function{_DEEPSEEK_SEPARATOR}{_NAME}\s*```json\s*"),
    re.compile(rf"{_DEEPSEEK_START}{_NAME}{_DEEPSEEK_SEPARATOR}\s*"),
)
_GEMMA_HEAD = re.compile(rf"<\|tool_call>call:{_NAME}(?=\{{)")
# Plainly meant as a call, but in no known form.
_UNKNOWN_HEAD = re.compile(r"<tool_call>(?:[ \t]*\n\s*|(?=\s*[\w.-]+[({]))|<\|python_tag\|>(?=\s*\w+[.(])")
_HEADS = (_FUNCTION_HEAD, _GLM_HEAD, *_NAMED_HEADS, _GEMMA_HEAD, _JSON_HEAD, _UNKNOWN_HEAD)

_CLOSING = (
    r"</tool_calls?>|</TOOLCALL>|</function>|</s>|<\|eo[mt]_id\|>|<\|tool_call(?:s_section)?_end\|>"
    rf"|<tool_call\|>|(?:```\s*)?{_DEEPSEEK_END}"
)
_CLOSINGS = re.compile(rf"(?:\s*(?:{_CLOSING}))*")
_NEXT_MARK = re.compile("|".join([_CLOSING, *map(re.escape, OPENINGS), r"\Z"]))
_BEFORE_NEXT_OBJECT = re.compile(r'[\s;,]*(?=\{\s*"(?:name|type)")')
_NAME_FIELD = re.compile(rf"""["']name["']\s*:\s*["']{_NAME}["']""")
_FIRST_WORD = re.compile(rf"\s*{_NAME}")
_GEMMA_ARGUMENTS = re.compile(r'(?:<\|"\|>.*?<\|"\|>|[^<])*+(?=<tool_call\|>|\Z)', re.DOTALL)
_GEMMA_STRING_OR_KEY = re.compile(r'<\|"\|>(.*?)<\|"\|>|(?<=[{,])\s*([\w.-]+)(?=\s*:)', re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_GLM_PARAMETER = re.compile(r"\s*<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>", re.DOTALL)
_END_OF_PARAMETERS = re.compile(r"\s*</(?:function|tool_call)>")


class Parsed(NamedTuple):
    """The calls have no ids yet. A broken one has arguments that are not a JSON object."""

    calls: list[ToolCall]
    end: int


def plain_name(name: str) -> str:
    """Without the namespace and the marks that Harmony puts around it."""
    return name.partition("<|")[0].strip().removeprefix("functions.")


def begins_call(text: str, start: int) -> bool:
    head = text[start : start + LONGEST_HEAD]
    return any(pattern.match(head) for pattern in _HEADS)


def parse_calls(text: str, start: int, tools: Sequence[ToolSpec]) -> Parsed:
    """What is written from one opening mark, or from bare JSON, to the end of its closing marks."""
    if head := _FUNCTION_HEAD.match(text, start):
        if text.startswith("{", head.end()):
            calls, end = _json_arguments(text, head)
        else:
            calls, end = _tagged_arguments(text, head, _PARAMETER, tools)
    elif head := _GLM_HEAD.match(text, start):
        calls, end = _tagged_arguments(text, head, _GLM_PARAMETER, tools)
    elif head := next(filter(None, (pattern.match(text, start) for pattern in _NAMED_HEADS)), None):
        calls, end = _json_arguments(text, head)
    elif head := _GEMMA_HEAD.match(text, start):
        calls, end = _gemma_arguments(text, head)
    else:
        head = _JSON_HEAD.match(text, start) or _UNKNOWN_HEAD.match(text, start)
        calls, end = _json_calls(text, head.end() if head else start)
    mark = _next_mark(text, end)
    if text.startswith(("</tool_call>", "</function>"), mark):
        # A spare bracket is harmless. Anything else before the closing tag may be lost arguments.
        if calls and text[end:mark].strip("}] \t\r\n"):
            calls[-1] = _call(calls[-1].name, text[start:mark])
        end = mark
    closings = _CLOSINGS.match(text, end)
    return Parsed(calls, closings.end() if closings else end)


def _call(name: str, arguments: str) -> ToolCall:
    return ToolCall("", clean(plain_name(name)), clean(arguments))


def _next_mark(text: str, start: int) -> int:
    mark = _NEXT_MARK.search(text, start)
    return mark.start() if mark else len(text)


def _json_arguments(text: str, head: re.Match[str]) -> Parsed:
    try:
        _, end = STRICT_JSON.raw_decode(text, head.end())
    except (ValueError, RecursionError):
        end = _next_mark(text, head.end())
    return Parsed([_call(head["name"], text[head.end() : end])], end)


def _gemma_arguments(text: str, head: re.Match[str]) -> Parsed:
    """JSON but for bare keys, and a mark in place of each quotation mark."""
    written = _GEMMA_ARGUMENTS.match(text, head.end())
    end = written.end() if written else _next_mark(text, head.end())
    arguments = _GEMMA_STRING_OR_KEY.sub(
        lambda found: json.dumps(found[2] or found[1], ensure_ascii=False), text[head.end() : end]
    )
    return Parsed([_call(head["name"], arguments)], end)


def _json_calls(text: str, start: int) -> Parsed:
    """Objects that hold a name and arguments: one, a list, or several in a row."""
    calls: list[ToolCall] = []
    while True:
        try:
            value, end = STRICT_JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = _next_mark(text, start)
            named = _NAME_FIELD.search(text, start, end) or _FIRST_WORD.match(text, start, end)
            return Parsed([*calls, _call(named["name"] if named else "", text[start:end])], end)
        calls += map(_call_in_object, value if isinstance(value, list) else [value])
        more = _BEFORE_NEXT_OBJECT.match(text, end)
        if not more:
            return Parsed(calls, end)
        start = more.end()


def _call_in_object(value: object) -> ToolCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return _call("", "")
    for key in _ARGUMENT_KEYS:
        if key in value:
            return _call(value["name"], arguments_text(value[key]))
    # Other keys may be arguments in the wrong place, so the tool must not run without them.
    return _call(value["name"], "{}" if value.keys() <= {"name", "type", "id"} else "")


def _tagged_arguments(
    text: str, head: re.Match[str], parameter: re.Pattern[str], tools: Sequence[ToolSpec]
) -> Parsed:
    name, end, arguments = plain_name(head["name"]), head.end(), {}
    schemas = next((tool.parameters.get("properties") for tool in tools if tool.name == name), None) or {}
    while found := parameter.match(text, end):
        if "<parameter=" in found[2]:  # Its closing tag is missing, and it has run into the next.
            break
        key, end = found[1].strip(), found.end()
        arguments[key] = _typed(found[2], schemas.get(key))
    if _END_OF_PARAMETERS.match(text, end):
        return Parsed([_call(name, to_json(arguments))], end)
    end = _next_mark(text, end)
    return Parsed([_call(name, text[head.start() : end])], end)


def _typed(written: str, schema: object) -> Any:
    """Tags do not tell "5" from 5, so the tool's schema decides."""
    types = _types(schema)
    literal = {"True": "true", "False": "false", "None": "null"}.get(written.strip(), written.strip())
    if "string" in types and not ("null" in types and literal == "null"):
        return written
    try:
        return STRICT_JSON.decode(literal)
    except (ValueError, RecursionError):
        return written


def _types(schema: object) -> list[object]:
    if not isinstance(schema, Mapping):
        return []
    declared = schema.get("type")
    types = list(declared) if isinstance(declared, list) else [declared]
    if any(isinstance(value, str) for value in schema.get("enum") or ()):
        types.append("string")
    for option in schema.get("anyOf") or schema.get("oneOf") or ():
        types += _types(option)
    return types
