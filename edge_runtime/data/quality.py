"""The words with which devices and historians mark a value's quality. For histories and live messages."""

import re
from functools import lru_cache

OPC_GOOD = range(192, 256)
"""OPC's good qualities, which Sparkplug and most historians use too. From 0 to 63 is bad, and the rest uncertain."""
OPC_BAD = range(64)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_GOOD = re.compile(r"(good|ok|okay|valid|normal|pass(ed)?|gut|gültig|no (error|fault|failure)s?)\b")
_BAD = re.compile(
    r"\b(bad|err(or)?s?|fail(ed|ure)?|fault[ys]?|stale|down|disabled|(in|not )valid|rejected|missing|no data|offline|"
    r"time ?out|comms?|communication|not ?conn\w*|disconnected|out of service|not ok|fehler|störung|ungültig)\b"
)
_LONGEST_MARK = 100


def is_good_mark(mark: str) -> bool:
    return bool(_GOOD.match(_in_words(mark[:_LONGEST_MARK])))


def is_bad_mark(mark: str) -> bool:
    """`Bad_NotConnected`, `{fault}` or `I/O Timeout`. An alarm or an override is no bad mark: the value is true."""
    return _is_bad(mark[:_LONGEST_MARK])


@lru_cache(maxsize=256)
def _is_bad(mark: str) -> bool:
    return bool(_BAD.search(_in_words(mark))) and not is_good_mark(mark)


def _in_words(mark: str) -> str:
    return " ".join(_WORD.findall(mark)).lower()
