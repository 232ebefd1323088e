"""Mark a reply by a regular expression, or by whether it contains an expected text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from headway.core.patterns import is_found
from headway.scoring.marks import NOTHING_SAID, Mark, mark_reply, shown
from headway.scoring.statements import last_statement, said_in
from headway.scoring.text import without_markdown


def literal_pattern(texts: Sequence[str]) -> re.Pattern[str]:
    """Any of these texts, but not inside a longer word or number."""
    options = []
    for text in texts:
        before = r"(?<![\w-])(?<!\d[.,])" if text[0].isdigit() else r"(?<!\w)" if text[0].isalnum() else ""
        after = r"(?!\w|[.,]\d)" if text[-1].isdigit() else r"(?!\w)" if text[-1].isalnum() else ""
        # In small letters, a choice such as A would be found in every other sentence.
        body = f"(?-i:{text})" if re.fullmatch("[A-Z]", text) else re.escape(text)
        options.append(before + body + after)
    return re.compile("|".join(options), re.IGNORECASE)


def mark_by_pattern(reply: str, pattern: re.Pattern[str], literals: Sequence[str] = ()) -> Mark:
    """What comes before a stated answer is not searched. `literals` are the texts that the pattern spells."""
    statement = last_statement(reply)
    if statement is None:
        return NOTHING_SAID
    if literals and (by_value := mark_reply(reply, literals)).verdict in ("right", "hedged"):
        return by_value
    answer = without_markdown(statement.text) if statement.marked else said_in(reply)
    texts = [answer] if literals or not statement.marked else [answer, statement.onward]
    what = " or ".join(map(shown, literals)) or f"a match of {shown(pattern.pattern)}"
    if any(is_found(pattern, text) for text in texts):
        return Mark("right", answer, f"It contains {what}.")
    return Mark("wrong", answer, f"It does not contain {what}.")
