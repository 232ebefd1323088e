"""Arithmetic, worked out from the syntax tree. Nothing is ever run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from headway.tools.base import BadCall

Number = Fraction | float
_LONGEST = 500
_MOST_BITS = 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(math, name)
        for name in ("sqrt", "log", "log10", "exp", "sin", "cos", "tan", "floor", "ceil")
    },
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value, places=0: round(value, max(min(int(places), 100), -100)),
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SIGNS = str.maketrans({"^": "**", "\u00d7": "*", "\u00f7": "/", "\u2212": "-", "$": ""})
_GROUPED = re.compile(r"(?<![\d.])\d{1,3}(?:,\d{3})+(?!\d)")


def calculator(expression: str) -> str:
    """Work out arithmetic such as (2 + 3) * 4^2 or sqrt(2)."""
    if len(expression) > _LONGEST:
        raise BadCall(f"An expression has at most {_LONGEST} characters.")
    text = expression.translate(_SIGNS).strip().rstrip("=? ")
    if not re.search(r"\w\(", text):  # Within a function's brackets, a comma parts its arguments.
        text = _GROUPED.sub(lambda found: found[0].replace(",", ""), text)
    elif re.search(r"\d,0\d\d", text):
        raise BadCall("Within a function, write numbers without commas.")
    try:
        value = _value(ast.parse(text, mode="eval").body)
        return (
            str(value) if isinstance(value, Fraction) and value.denominator == 1 else f"{float(value):.15g}"
        )
    except ZeroDivisionError:
        raise BadCall("That divides by zero.") from None
    except OverflowError:
        raise BadCall("The result is too large.") from None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise BadCall(
            f"That has no value. Use numbers, + - * / % ^, brackets and {', '.join(_FUNCTIONS)}."
        ) from None


def _value(node: ast.expr) -> Number:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return Fraction(repr(number))  # Exact, so that 0.1 + 0.2 is 0.3.
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _sized(_OPERATORS[type(sign)](_value(operand)))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            first, second = _value(left), _value(right)
            if isinstance(sign, ast.Pow) and _bits(first) * abs(float(second)) > _MOST_BITS:
                first = float(first)  # It then overflows at once, or is near enough.
            return _sized(_OPERATORS[type(sign)](first, second))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _sized(_FUNCTIONS[name](*map(_value, arguments)))
    raise ValueError


def _sized(value: Any) -> Number:
    number: Number = Fraction(value) if isinstance(value, int | Fraction) else float(value)
    if _bits(number) > _MOST_BITS:
        number = float(number)
    if isinstance(number, float) and not math.isfinite(number):
        raise OverflowError
    return number


def _bits(value: Number) -> int:
    if not isinstance(value, Fraction):
        return 0
    return max(value.numerator.bit_length(), value.denominator.bit_length())


calculator.safe_to_repeat = True  # type: ignore[attr-defined]
