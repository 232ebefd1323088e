"""Read a number, in digits or in words, with its unit."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from headway.scoring.scripts import UNSPACED, with_spaced_numbers
from headway.scoring.text import bare

_LONGEST_NUMBER = 400
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PART_WORDS = "half third quarter fifth sixth seventh eighth ninth tenth"
SMALL = {word: value for value, word in enumerate(_SMALL_WORDS.split())}
TENS = {word: 10 * value for value, word in enumerate(_TENS_WORDS.split(), 2)}
_PARTS = {word: value for value, word in enumerate(_PART_WORDS.split(), 2)} | {"fourth": 4}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_DIGIT = f"(?:{'|'.join(list(SMALL)[1:10])})"
_BELOW_100 = rf"(?:(?:{'|'.join(TENS)})(?:[- ]{_DIGIT})?|{'|'.join(SMALL)})\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_WHOLE_IN_WORDS = rf"(?:{_BELOW_100}|a(?= {_SCALE}))(?:(?: {_SCALE})+(?:,? (?:and )?{_BELOW_100})?)*"
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?P<sign>minus |negative )?(?:(?P<half>(?:a )?half)$|(?P<whole>{_WHOLE_IN_WORDS})"
    rf"(?:(?P<and_half> and a half)| point(?P<decimals>(?: (?:zero|{_DIGIT}))+)\b"
    rf"|[- ](?P<part>{'|'.join(_PARTS)})s?\b)?)"
)
_ATTACHED_UNITS = (
    "kg|mg|g|km/h|m/s|km|cm|mm|ml|lbs?|oz|ft|mph|kph|hrs?|h|mins?|secs?|ms|s|kb|mb|gb|tb"
    "|[kmg]?(?:wh?|hz)|[km]v|mah?"
)
_QUANTITY = re.compile(
    rf"""(?P<sign>[-+]?|minus\ |negative\ )\ ?(?P<currency>[$€£¥₹]?)\ ?(?P<inner_sign>-?)
    (?P<number>(?:\d+\ )?\d+\ ?/\ ?\d+
        |(?:\d{{1,3}}(?:[,\ '_]\d{{3}})+|\d*)(?:\.\d+)?(?:e[-+]?\d{{1,3}})?|\d+,\d+)(?<=\d)
    (?:\ (?P<scale>{_SCALE}))?
    (?P<unit>\ ?(?:[$€£¥₹%]|°\ ?[cf]?)|{_ATTACHED_UNITS}|\ [a-z]+(?:/[a-z]+)?(?:\^[23])?
        |\ [{UNSPACED}]{{1,6}}|)""",
    re.VERBOSE | re.ASCII,
)
_PLAIN_FRACTION = re.compile(r"(\d?) ?\\frac(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
# After a number, these change its value or hedge it, so they are no unit.
_NOT_UNITS = re.compile(
    r"(?:hundred|thousand|\w*illion|dozen|lakh|crore|[kmb]|bn|mn|mil|mio|grand|pi|[ixy]|half|halves|third"
    r"|quarter|squared|cubed|factorial|(?!month)\w*th|st|nd|rd|no|not|wrong|maybe|ish|negative|less|more|or|plus"
    r"|moment)s?|.*[十百千万萬亿億兆천만억半多余几割分倍成折].*(?<!分钟)"
    r"|.*(?:以[上下内]|未満|이[상하]|미만|กว่า|พัน|ล้าน).*"
)
_UNIT_SIGNS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "percent": "%", "degree": "°"}
# A sentence with one of these does not say that its number is the answer.
_NOT_A_PLAIN_CLAIM = re.compile(
    r"n't\b|\b(?:not|no|never|cannot|neither|than|least|most|over|under|above|below|up to"
    r"|wrong|incorrect|false|or|but|except|if|unless|maybe|perhaps|step|root|twice|double|half|times the"
    r"|minus|plus|first|tempting|unlikely|doubt|thought|initially)\b"
    r"|\b(?:nicht|keine?|oder|als|pas|ou|moins|não|más|menos|non|niet|inte|ikke|nie|не|или|более|менее)\b"
    r"|[不没沒非或]|至少|最多|超过|[大小多少]于|如果|负|ない|ません|または|より|マイナス|아[니닙]|않|또는|보다|ไม่|หรือ|กว่า"
    r"|[\\^<>≤≥≠√π±\u00d7*+?]|(?:^| )- "
)
_IN_A_SENTENCE = re.compile(r"(?<![^ \"])-?[$€£¥₹]?-?\.?\d(?:\S*[^\s.,;:!\"])?")


@dataclass(frozen=True, slots=True)
class Quantity:
    value: Fraction
    unit: str

    def answers(self, expected: Quantity) -> bool:
        """A bare number has whatever unit the question gave it."""
        if self._is_share(expected) or expected._is_share(self):
            return True
        # An expected 25 may stand for 25%, but an expected 0.5 stands for a half.
        if self.unit == "%" and not expected.unit and 0 < abs(expected.value) < 1:
            return False
        any_unit = not expected.unit or (not self.unit and not expected.unit[0].isalpha())
        same_unit = self.unit.removesuffix("s") == expected.unit.removesuffix("s")
        return self.value == expected.value and (any_unit or same_unit)

    def has_value_of(self, other: Quantity) -> bool:
        return self.value == other.value or self._is_share(other) or other._is_share(self)

    def _is_share(self, number: Quantity) -> bool:
        """As 50% is 0.5. A whole number above 1 is more likely a count, so 200% is not 2."""
        is_count = number.value.denominator == 1 and abs(number.value) > 1
        return self.unit == "%" and not number.unit and not is_count and self.value == number.value * 100


@lru_cache(maxsize=32)
def read_quantity(text: str) -> Quantity | None:
    """The text must be the number and no more, but for a unit of one word."""
    if len(text) > _LONGEST_NUMBER:
        return None
    return _quantity(_in_digits(bare(text)))


def sole_quantity(sentence: str) -> tuple[str, Quantity] | None:
    """The number in a sentence that has just one, and plainly claims it."""
    text = _without_pronoun(sentence)
    found = list(_IN_A_SENTENCE.finditer(text))
    if len(found) != 1 or _NOT_A_PLAIN_CLAIM.search(text) or re.search(r"\d", _IN_A_SENTENCE.sub("", text)):
        return None
    unit = re.match(rf"(?: {_SCALE})?(?: [^\s.,;:!]+)?", text[found[0].end() :])
    written = found[0][0] + (unit[0] if unit else "")
    quantity = _quantity(written)
    if quantity is None and re.fullmatch(r"[$€£¥₹].* (?!cents?$)[a-z]+", written):  # As in "$18 every day".
        written = written.rpartition(" ")[0] if _quantity(written[1:]) else ""
        quantity = _quantity(written)
    return (found[0][0], quantity) if quantity else None


def numbers_in(sentence: str) -> list[str]:
    return [
        one for one in _IN_A_SENTENCE.findall(_without_pronoun(sentence).replace(")", " ")) if _quantity(one)
    ]


def _without_pronoun(sentence: str) -> str:
    """With its numbers in digits, but for "one" before other words, as in "one moment, please"."""
    pronoun = r"(?<![\w-])one\b(?! (?:hundred|thousand|\w+illion))(?=\W+\w)"
    text = bare(sentence)
    is_count = re.match(r"one(?:[- ](?:half|third|quarter|and|point)| \w+ (?:per|an?|each|every|in)\b)", text)
    return _in_digits(text if is_count else re.sub(pronoun, "it", text))


def _quantity(text: str) -> Quantity | None:
    found = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    if found is None:
        return None
    unit = found["unit"].replace(" ", "")
    if _NOT_UNITS.fullmatch(unit):
        return None
    unit = _UNIT_SIGNS.get(unit.removesuffix("s"), unit)
    if found["currency"] and unit not in ("", found["currency"]):
        return None
    try:
        value = _value(found["number"]) * _SCALES.get(found["scale"], 1)
    except (ValueError, ZeroDivisionError):
        return None
    negative = (found["sign"] not in ("", "+")) != bool(found["inner_sign"])
    return Quantity(-value if negative else value, found["currency"] or unit)


def _value(number: str) -> Fraction:
    if "/" in number:
        return sum(map(Fraction, re.sub(" ?/ ?", "/", number).split()), Fraction())
    grouped = re.match(r"[1-9]\d{0,2}(?:[, '_]\d{3})+(?!\d)", number)
    return Fraction(re.sub(r"[, '_]", "", number) if grouped else number.replace(",", "."))


def _in_digits(text: str) -> str:
    text = with_spaced_numbers(text)
    text = _PLAIN_FRACTION.sub(
        lambda one: f"{one[1] and one[1] + ' '}{one[2] or one[3]}/{one[4] or one[5]}", text
    )
    return _IN_WORDS.sub(lambda words: str(_value_of_words(words)), text.replace("per cent", "percent"))


def _value_of_words(words: re.Match[str]) -> Fraction:
    total = group = 0
    for word in re.findall(r"[a-z]+", words["whole"] or ""):
        scale = _SCALES.get(word)
        if scale is None:
            group += 1 if word == "a" else SMALL.get(word) or TENS.get(word, 0)
        elif scale <= _SCALES["hundred"]:
            group *= scale
        else:
            total, group = total + group * scale, 0
    value = Fraction(total + group)
    if words["half"] or words["and_half"]:
        value += Fraction(1, 2)
    elif words["decimals"]:
        value += Fraction("0." + "".join(str(SMALL[word]) for word in words["decimals"].split()))
    elif words["part"]:
        value /= _PARTS[words["part"]]
    return -value if words["sign"] else value
