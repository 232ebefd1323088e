"""Find where a reply states its answer. This does not depend on what answer is expected."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from headway.scoring.scripts import is_unspaced
from headway.scoring.text import has_words, plain, sentences, without_markdown
from headway.wire.reasoning import split_reasoning

_LONGEST_ANSWER = 4000
# Only the end of a longer reply is searched.
_LONGEST_SEARCHED = 100_000
_MOST_STATEMENTS = 200
_MOST_BARE_WORDS = 5
_LONGEST_UNSPACED_VALUE = 12
_LONGEST_AFTERWORD = 80
_EMPHASIS = r"""[*_`"']{0,3}"""
_CLOSING = r"(?:[*_]{1,3}(?=\s|$)|\*\*(?![^*\n]{1,200}\*\*))?"
_IN_OTHER_LANGUAGES = rf"""(?:(?<![^\W_])
        (?:(?:end)?antwort|réponse|respuesta|resposta|risposta|antwoord|svar(?:et)?|odpowiedź|ответ|відповідь
            |cevap|jawaban(?:nya)?|đáp\ án|उत्तर|الجواب|الإجابة)
        (?:\ (?:finale?|correcta?|correcte|correta|corretta))?{_EMPHASIS}
        (?:\s?[:\uff1a]|\ (?:ist|lautet|est|es|é|è|är|adalah|là)\b(?:\ ?:)?)
    |(?:答案|答え|回答|解答|正解|정답|(?<!\w)[答답]|คำตอบ){_EMPHASIS}
        (?:\ ?[:\uff1a]|(?<!回答)(?:应该|應該|就)?(?:是|为|為|は\u3001?|은|\ ?คือ)(?:\ ?[:\uff1a])?))
    (?!\ ?(?:正确|正確|对的|合理|正しい|(?:richtig|korrekt|corr?e[ct]+[aeo]?)\b))"""
_MARKER = re.compile(
    rf"""(?P<box>\\(?:boxed|fbox)\s*\{{)
    |(?P<tag><answer>)
    |(?P<hashes>(?<![^\s*_`>])\#{{4}}(?!\#))
    |(?P<suffix>\ is\ (?:the|my)\ (?:(?:final|correct|right|best)\ )?answer
        (?={_EMPHASIS}(?:[.!]|$|\ because)))
    |^[ \t>#*_]{{0,8}}(?:final\ answer|answer(?=[*_ \t]*$))(?![*_ \t]*(?:[:\uff1a=]|is\b))
        [*_]{{0,3}}(?:\ [-\u2013\u2014](?=\ ))?
    |^(?-i:ACTION):
    |(?P<foreign>{_IN_OTHER_LANGUAGES}){_CLOSING}
    |(?<![^\W_])(?:(?:final_)?answer(?:\ choice)?|(?:correct|right|best)\ (?:option|choice))
        (?:\ (?:to|for)\ (?:the|this|your)\ \w+|\ here)?{_EMPHASIS}
        (?:\ ?[:\uff1a=]|,?(?:\ (?:then|therefore),?)?
            \ (?P<verb>is|(?:would|should|must|will|(?:has|seems|appears)\ to)\ be)
            (?![\w'])(?:[*_]{{0,3}}\ ?:)?){_CLOSING}""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# What leads up to a claim that is denied: "I don't think", "it is unlikely that".
DENIAL = (
    r"(?:(?:n't|\bnot|\bcannot|\bnever|\bno|\bnobody|(?<!not )(?<!n't )\b(?:hard|impossible|wrong) to)"
    r"(?: (?!(?:i|we|so|and|but|doubt|hard|difficult|surpris\w+|question)\b)\w+){0,3}"
    r" (?:thinks?|believes?|say|mean|claim|agree|conclude|sure|certain|convinced|way|that)(?: for \w+)?"
    r"|(?<!no )(?<!without a )\b(?:unlikely|doubt|doubtful|improbable|impossible|false|untrue|deny)"
    r")(?: that)? "
)
# Before a marker, these show that it is not the reply's own answer.
_NOT_ITS_OWN = re.compile(
    r"""(?:\b(?:wrong|incorrect|previous|earlier|original|initial|tempting|common|another|other|alternative
        |your|this|that|each|whose)\ (?:final\ )?
    |\b(?:if|whether|unless|suppose|supposing|assum\w+|(?:might|may|could)\ (?:think|say)
        |(?:many|some|people)\ (?:would\ )?(?:think|say|believe)|(?:i|we)\ (?:\w+\ )?(?:thought|guessed)
        |check\w*|verify\w*|explain\w*)
        (?:\ that)?\ (?:the\ |my\ )?(?:\w+\ )?
    |\b(?:at\ first(?:\ glance|\ sight)?|initially|naively),?\ (?:(?!so\b)\w+\ ){0,4}(?:the|my)\ (?:\w+\ )?
    |如果|假设|错误的?|もし|間違った|만약\s
    |\b(?:falsche|mauvaise|неправильный|(?:wenn|ob)\ die|si\ la|se\ a)\s
    |\bnot\ [$\\(]*)[*_]*$""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIED = re.compile(
    rf"{DENIAL}(?:(?:the|my) )?(?:(?:final|correct|right|best) )?(?:answer is |it is |it's )?[*_$\\(]*$",
    re.IGNORECASE,
)
# A sentence with this answers another question than the one that was asked.
_OTHER_QUESTION = re.compile(r"\bif\b.{0,80}\b(?:had|were|asked|instead)\b|^\W*(?:had|were)\b", re.IGNORECASE)
# Before "is the answer", these point back to one and give none.
_POINTS_BACK = re.compile(
    r"(?:.*\b(?:this|that|which)(?: (?:value|number|result|option|choice|one))?"
    r"|(?:.*, |\W*(?:so|and) )?\W*(?:it|here|the above))[*_ ]*|[\s,*_]*",
    re.IGNORECASE,
)
# After "the answer is", these speak of an answer and give none.
_NO_VALUE = re.compile(
    r"""[\s*_]*(?:(?:not|n't|never)\b|(?:indeed\ |also\ )?(?:consistent|reasonable|based|boxed
    |shown|given|stated|above|verified|confirmed|supported|derived|obtained|found|rounded|correct)\b
    |(?:(?:in)?dependent\ o[fn]|unaffected|unchanged|unique|exact|plausible|sensible|valid\ (?:for|because)
        |the\ same|expressed|measured|written|in\ (?:\w+s|\w+\ form|line\ with)|as\ (?:expected|required)
        |an?\ (?:(?:whole|positive|natural|real|round|single)\ ){0,2}
            (?:number|integer|fraction|decimal|percentage)
        |(?:positive|negative|even|odd|whole),?\ as\ (?:expected|required|it\ \w+\ be))\b
        [^\d.\n]{0,200}(?:[.\n]|$))""",
    re.IGNORECASE | re.VERBOSE,
)
_AFTER_ANOTHER = re.compile(
    r"\b(?:or|alternatively)\b(?:[\s,$*_(\\]|maybe|perhaps|else|possibly|the|my|final|correct)*$",
    re.IGNORECASE,
)
_BETWEEN_BOXES = re.compile(r"(?:[\s,;$*]|\\[()]|\\text\{|\}|and)*")
_CLOSING_OF_FORMULA = re.compile(r" ?(?:\$+|\\[)\]])")
_HEADING = re.compile(
    r"\W*(?:\d+[.)] +[^\W\d]|(?:step|part|case|notes?|explanation|solution|reasoning|summary|conclusion"
    r"|why|key|verification|check|details|analysis|sources?|references?|answer|final)\b)",
    re.IGNORECASE,
)
# Lines that only frame others.
_FRAME = re.compile(r"^[ \t>]*(?:`{3,}[\w+-]*|~{3,}|\$\$|\\\[|\\\]|-{3,}|\*{3,})[ \t]*$", re.MULTILINE)
_SENTENCE_START = re.compile(r"\A.*(?:[.!?:] |\n)", re.DOTALL)
_TALK = re.compile(
    r"\b(?:i|i'm|me|we|let|let's|is|are|was|were|sure|okay|ok|hmm+|well|thanks?|certainly|done|hope|sorry)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Statement:
    # The answer as it was written, perhaps with a remark after it.
    text: str
    # The rest of the reply.
    after: str = ""
    # False if no marker pointed to it.
    marked: bool = True
    # It is offered as an alternative to what came just before it.
    alternative: bool = False
    # The reply from its marker on.
    onward: str = ""
    # It may be a heading over the working, as "#### 18 eggs a day" is.
    may_be_heading: bool = False
    # Its first sentence denies an answer, or only reports one.
    disowned: bool = False
    # Its marker is not English, so the answer's own words may not be either.
    is_foreign: bool = False


def said_in(reply: str) -> str:
    """The reply without its reasoning blocks."""
    return split_reasoning(reply.removeprefix("\ufeff").replace("\r\n", "\n"))[0]


@lru_cache(maxsize=8)
def last_statement(reply: str) -> Statement | None:
    """The last answer that is stated, or else the reply itself. None if nothing is said."""
    text = _FRAME.sub("", said_in(reply)[-_LONGEST_SEARCHED:]).strip()
    if not text:
        return None
    last: Statement | None = None
    for statement in _marked_statements(text):
        last = statement
    return last or _unmarked(text)


def _marked_statements(text: str) -> Iterator[Statement]:
    box_end, boxes, any_found = 0, list[str](), False
    for marker in list(_MARKER.finditer(text))[-_MOST_STATEMENTS:]:
        before = _before(marker)
        if marker.start() < box_end or _is_disowned(marker):
            continue
        if marker["box"]:
            value, end = _boxed(text, marker.end())
            if value:
                # Boxes side by side are the parts of one answer.
                joined = boxes and _BETWEEN_BOXES.fullmatch(text, box_end, marker.start())
                boxes, box_end = [*boxes, value] if joined and value not in boxes else [value], end
                value = ", ".join(boxes)
        elif marker["tag"]:
            value, closing, _ = text[marker.end() :].partition("</answer>")
            end = marker.end() + len(value) + len(closing)
        elif marker["suffix"]:
            value, end = _SENTENCE_START.sub("", before), marker.end()
            if _POINTS_BACK.fullmatch(value) or (boxes and not text[box_end : marker.start()].strip("*_ ")):
                continue
        elif marker["verb"] and any_found and _NO_VALUE.match(text, marker.end()):
            continue
        else:
            value, end = _line_after(text, marker)
            if marker["hashes"] and not _is_an_answer_line(value, text[end:], any_found):
                continue
        if value := value.strip()[:_LONGEST_ANSWER]:
            any_found = True
            alternative = _AFTER_ANOTHER.search(before) is not None
            after, onward = text[end : end + _LONGEST_ANSWER], text[marker.start() :]
            may_be_heading = bool(marker["hashes"] and re.search(r"[^\W\d]{2}", value))
            is_foreign = bool(marker["foreign"])
            yield Statement(value, after, True, alternative, onward, may_be_heading, is_foreign=is_foreign)


def _before(marker: re.Match[str]) -> str:
    return marker.string[max(marker.start() - 80, 0) : marker.start()]


def _is_disowned(marker: re.Match[str]) -> bool:
    before = _before(marker).replace("\u2019", "'")
    if marker["suffix"]:
        return re.search(DENIAL, _SENTENCE_START.sub("", before), re.IGNORECASE) is not None
    if (marker["verb"] or "").lower() == "would be":
        rest = re.split(r"[.\n]", marker.string[marker.end() : marker.end() + 80])[0]
        if _OTHER_QUESTION.search(_SENTENCE_START.sub("", before) + rest):
            return True
    return bool(_NOT_ITS_OWN.search(before) or _DENIED.search(before))


def _boxed(text: str, start: int) -> tuple[str, int]:
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", text[start : start + _LONGEST_ANSWER]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            value = text[start : start + brace.start()]
            closing = _CLOSING_OF_FORMULA.match(text, start + brace.end())
            end = closing.end() if closing else start + brace.end()
            return re.sub(r"(?i)^(\\text\{)?(?:final )?answer: *", r"\1", value.strip()), end
    return "", start


def _line_after(text: str, marker: re.Match[str]) -> tuple[str, int]:
    """The rest of the marker's line. If that only leads on, the next line, with any list that it begins."""
    line = text[marker.end() :].partition("\n")[0]
    end = marker.end() + len(line)
    if in_json := marker[0].rstrip(": ").endswith('"') and re.match(
        r'\s*(?:"((?:\\.|[^"\\])*)"|([^,}]+))', line
    ):
        return in_json[1] or in_json[2] or "", end
    if line.strip() and not re.fullmatch(r"[\w ,]*:[*_ ]*", line):
        return line, end
    following = text[end:].lstrip()
    lines = following.split("\n", 50)
    count = next((place for place, one in enumerate(lines) if not _is_bare(one)), len(lines)) or 1
    return _as_list(lines[:count]), len(text) - len(following) + len("\n".join(lines[:count]))


def _is_an_answer_line(value: str, after: str, has_earlier: bool) -> bool:
    """#### also begins a heading in markdown."""
    if not after.strip():
        return True
    if _HEADING.match(value) or value.rstrip("*_ ").endswith(":"):
        return False
    is_title = re.search(r"[^\W\d]{2}", value) and len(after.strip()) > _LONGEST_AFTERWORD
    return not (has_earlier and is_title)


def _unmarked(text: str) -> Statement:
    """Of several lines, the first or the last is the answer if it alone is no more than a value."""
    lines = [line for line in text.split("\n") if line.strip()]
    values = [line for line in lines if _is_bare(line)] if len(lines) > 1 else []
    if len({plain(line) for line in values}) == 1 and values[0] in (lines[0], lines[-1]):
        before, _, after = (
            text.rpartition(values[0]) if values[-1] == lines[-1] else text.partition(values[0])
        )
        return Statement(
            values[0].strip(), after, False, _AFTER_ANOTHER.search(before[-80:]) is not None, text
        )
    first = _MARKER.search(sentences(lines[0])[0])
    whole = _as_list(values) if len(values) == len(lines) else text
    return Statement(whole, marked=False, onward=text, disowned=first is not None and _is_disowned(first))


def _as_list(lines: list[str]) -> str:
    return lines[0] if len(lines) == 1 else ", ".join(map(without_markdown, lines))


def _is_bare(line: str) -> bool:
    words = plain(line[:200])
    if not has_words(words):
        return bool(words)
    if _HEADING.match(words) or _TALK.search(words) or re.search(r"[=?]|:(?!\d)|^or\b", words, re.IGNORECASE):
        return False
    if is_unspaced(words) and (len(words) > _LONGEST_UNSPACED_VALUE or words.endswith(".")):
        return False
    count = len(words.split())
    return count <= (2 if words.endswith((".", "!")) else _MOST_BARE_WORDS)
