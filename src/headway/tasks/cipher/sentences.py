"""Plain English sentences without end, which no model can have learnt by heart."""

from random import Random

_WHO = (
    "baker captain doctor farmer guard judge merchant painter pilot queen sailor singer soldier teacher widow"
)
_HOW = "angry brave careful clever famous gentle honest hungry lonely nervous old proud quiet tired young"
_DID = "borrowed bought buried carried cleaned dropped found hid left lost moved painted repaired sold stole"
_KIND = "black broken empty golden green heavy little narrow purple rusty silver small strange wooden yellow"
_WHAT = (
    "basket blanket bottle candle clock hammer helmet ladder lantern letter mirror saddle ticket violin wagon"
)
_WHERE = "behind beside inside near outside under"
_PLACE = (
    "bridge castle church factory garden harbor kitchen library market museum orchard school station tower"
)


def sentence(random: Random, clauses: int) -> str:
    pattern = ("the", _HOW, _WHO, _DID, "the", _KIND, _WHAT, _WHERE, "the", _PLACE)
    return " and ".join(" ".join(random.choice(words.split()) for words in pattern) for _ in range(clauses))
