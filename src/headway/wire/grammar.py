"""Write the form of a reply as a GBNF grammar.

GBNF rather than llguidance: every llama.cpp build has it, and a bad grammar is an error there
instead of a silently unconstrained reply.
"""

from functools import lru_cache

from headway.core import patterns
from headway.core.errors import UsageError
from headway.core.forms import Form, allowed
from headway.core.patterns import Chain, Chars, Either, Node, Repeat

# A model ends a line with a token such as "?\n". Denied that, it writes on for as long as it may.
_END = '("\\n"){0,2}'


@lru_cache(maxsize=64)
def grammar_of(form: Form, lead: str = "", most_actions: int = 1) -> str:
    actions = allowed(form)
    if actions is None:
        raise UsageError("The task's action_form allows no action here.")
    if most_actions == 1:
        return f"root ::= {_write(Chain((patterns.parse(lead), actions)))} {_END}\n"
    more = f'("\\n" action){{0,{most_actions - 1}}}'
    return f"root ::= {_write(patterns.parse(lead))} action {more} {_END}\naction ::= {_write(actions)}\n"


def _write(node: Node) -> str:
    match node:
        case Chars(((low, high),)) if low == high:
            return f'"{_character(low)}"'
        case Chars(ranges):
            return f"[{''.join(f'{_character(low)}-{_character(high)}' for low, high in ranges)}]"
        case Chain(items):
            # Quotes inside a literal are always escaped, so this only joins neighbouring ones.
            return " ".join(map(_write, items)).replace('" "', "") or '""'
        case Either((only,)):
            return _write(only)
        case Either(options):
            return f"({' | '.join(map(_write, options))})"
        case Repeat(_, _, 0):
            return '""'
        case Repeat(item, least, most):
            return f"({_write(item)}){{{least},{'' if most is None else most}}}"


def _character(code: int) -> str:
    if chr(code).isascii() and chr(code).isalnum():
        return chr(code)
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"
