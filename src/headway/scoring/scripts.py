"""Writing that has no spaces between its words, or that has digits and punctuation of its own."""

from __future__ import annotations

import re
import unicodedata

# These are ranges for a character class.
HANGUL = "\u1100-\u11ff\u3130-\u318f\uac00-\ud7af"
KATAKANA = "\u30a1-\u30fa\u30fc"
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han. Korean has spaces, but joins its particles to a word.
UNSPACED = (
    "\u0e01-\u0e4e\u0e80-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    f"\uf900-\ufaff\U00020000-\U0003ffff{HANGUL}"
)
_NUMERALS = "零一二两三四五六七八九十百千万萬亿億"
_MULTIPLIERS = "十百千万萬亿億兆천만억"
_THAI_MARKS = "\u0e30-\u0e3a\u0e47-\u0e4e"
_SPACED_LETTER = rf"[^\W{UNSPACED}]"
_WIDE = re.compile("[\uff01-\uffee\u3000]+")
_WIDE_THOUSANDS = re.compile("(?<=[\uff10-\uff19])\uff0c(?=[\uff10-\uff19]{3}(?![\uff10-\uff19]))")
# A full-width mark includes the space that follows it.
_PUNCTUATION = str.maketrans(
    {"\u3002": ". ", "\u3001": ", ", "\uff0c": ", ", "\uff1b": "; ", "\uff01": "! ", "\uff1f": "? "}
    | {"\uff08": " (", **dict.fromkeys("「」『』", '"')}
)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_BESIDE_A_DIGIT = re.compile(rf"(?<=[{UNSPACED}])(?=[-$]?\d)|(?<=[\d%])(?=[{UNSPACED}])")
_POLITE_ENDING = re.compile(
    r"(?<=\S) ?(?:です|でした|である|になります|となります|だ(?=\.)|입니다|이다"
    r"|이에요|예요|ครับ|ค่ะ)(?=[.!,]|$)"
)


def in_usual_forms(text: str) -> str:
    """Replace full-width characters, and the digits of other scripts, with those of ASCII."""
    if text.isascii():
        return text
    text = _WIDE_THOUSANDS.sub(",", text).translate(_PUNCTUATION)
    text = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    return unicodedata.normalize("NFC", _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text))


def with_spaced_numbers(text: str) -> str:
    return _BESIDE_A_DIGIT.sub(" ", text)


def without_polite_endings(text: str) -> str:
    return _POLITE_ENDING.sub("", text)


def is_unspaced(text: str) -> bool:
    return re.search(f"[{UNSPACED}]", text) is not None


def literal_pattern_of(text: str) -> str:
    """A pattern for the text, but not inside a longer word or number, as far as its script shows that."""
    # In small letters, a choice such as A would be found in every other sentence.
    body = f"(?-i:{text})" if re.fullmatch("[A-Z]", text) else re.escape(text)
    return _start_of(text) + body + _end_of(text)


def _start_of(text: str) -> str:
    if text[0].isdigit():
        return rf"(?<!{_SPACED_LETTER})(?<!-)(?<!\d[.,{_MULTIPLIERS}])"
    if is_unspaced(text[0]):
        return _not_continued(text, text[0], "(?<![{}])", HANGUL)
    return f"(?<!{_SPACED_LETTER})" if text[0].isalnum() else ""


def _end_of(text: str) -> str:
    if text[-1].isdigit():
        return rf"(?!{_SPACED_LETTER}|[.,]\d|[{_MULTIPLIERS}](?!큼|米|克|瓦))"
    if is_unspaced(text[-1]):
        return _not_continued(text, text[-1], "(?![{}])", "") + f"(?![{_THAI_MARKS}])"
    return f"(?!{_SPACED_LETTER})" if text[-1].isalnum() else ""


def _not_continued(text: str, edge: str, form: str, also: str) -> str:
    """A run of katakana is one word, and a run of numerals is one number."""
    if not text.strip(_NUMERALS):
        return form.format(_NUMERALS)
    return "".join(form.format(run) for run in (KATAKANA, also) if run and re.match(f"[{run}]", edge))
