"""Tells a request for another view, such as "shift 2 m left" or "one second later", from a question."""

import re
from dataclasses import dataclass

_WORDS = {
    "half a": 0.5,
    "a": 1,
    **{
        word: n
        for n, word in enumerate(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1)
    },
}
_AMOUNT = rf"(?P<amount>\d{{1,6}}(?:\.\d{{1,6}})?|\.\d{{1,6}}|{'|'.join(_WORDS)})"
_METRES, _SIDE = rf"{_AMOUNT} ?(?:m|met(?:re|er)s?)", r"(?:to the |to its )?(?P<side>left|right)"
_MOVING = r"(?:(?:shift|shifted|shifting|move|moved|moving) (?:the (?:view|scene|ego|cameras?) )?)?"
_SHIFTS = [re.compile(rf"{_MOVING}(?:by )?{_METRES} {_SIDE}"), re.compile(rf"{_MOVING}{_SIDE} (?:by )?{_METRES}")]
_LATER = re.compile(rf"(?:in |after )?{_AMOUNT} ?(?:s|secs?|seconds?)(?: later| from now| ahead)?")
_LEAD_IN = re.compile(r"(please )?((generate|show|render|predict|draw)( me)? )?((the )?(view|scene) )?(after )?")

EXAMPLES = '"shift 2 m left", "one second later", or both joined by "and"'


@dataclass(frozen=True)
class Request:
    left_m: float = 0.0
    later_s: float = 0.0


def read_request(text: str) -> Request | None:
    """None unless all of the text is a request, so "Is there a car 2 m to the left?" stays a question."""
    text = " ".join(text.lower().split()).rstrip(".!")
    found: dict[str, float] = {}
    for clause in re.split(r",? and |, ", _LEAD_IN.sub("", text, count=1)):
        if shift := next(filter(None, (pattern.fullmatch(clause) for pattern in _SHIFTS)), None):
            key, value = "left_m", _amount(shift) * (1 if shift["side"] == "left" else -1)
        elif later := _LATER.fullmatch(clause):
            key, value = "later_s", _amount(later)
        else:
            return None
        found[key] = found.get(key, 0.0) + value
    return Request(**found)


def _amount(found: re.Match[str]) -> float:
    return float(_WORDS.get(found["amount"], found["amount"]))
