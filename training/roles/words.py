"""Finds the words of the vocabulary in a name, however it is spelt, joined or accented."""

import re
import unicodedata
from functools import lru_cache

from training.roles.vocabulary import FILLERS, NOT_A_PERSON, ROOMS, SENSES, THINGS

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LETTERS_WITH_NO_ACCENT_TO_STRIP = str.maketrans(
    {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "Ae", "ł": "l", "Ł": "L"}
)
_LONGEST_PHRASE = 4
_LONGEST_COMPOUND = 40
_LONGEST_NAME = 300


def _meanings(table: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in table.items() for word in words.split()}


ROOM_OF = _meanings(ROOMS)
THING_OF = _meanings(THINGS)
SENSE_OF = _meanings(SENSES)
EXCLUDING = frozenset(NOT_A_PERSON.split())
_KNOWN = {*ROOM_OF, *THING_OF, *SENSE_OF, *EXCLUDING, *FILLERS.split()}


def tokens(name: str) -> list[str]:
    """`Küche/fridgeDoor_2` is kuche, fridge and door."""
    decomposed = unicodedata.normalize("NFKD", name[:_LONGEST_NAME].translate(_LETTERS_WITH_NO_ACCENT_TO_STRIP))
    bare = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return [token.lower() for token in _TOKEN.findall(bare)]


def known_words(name: str) -> list[str]:
    """In the name's order. The longest phrase counts: `front_door` is one word, and not also a door."""
    parts = [part for token in tokens(name) for part in _split_compound(token) or [token]]
    found = []
    while parts:
        phrases = (("".join(parts[:length]), length) for length in range(_LONGEST_PHRASE, 0, -1))
        phrase, length = next((each for each in phrases if each[0] in _KNOWN), ("", 1))
        if phrase:
            found.append(phrase)
        del parts[:length]
    return found


@lru_cache(maxsize=65_536)
def _split_compound(token: str) -> tuple[str, ...]:
    """The known words that make up the whole token, or none. So `batteryless` holds no bath."""
    if token in _KNOWN:
        return (token,)
    if len(token) > _LONGEST_COMPOUND:
        return ()
    for cut in range(len(token) - 1, 0, -1):
        if token[:cut] in _KNOWN and (rest := _split_compound(token[cut:])):
            return token[:cut], *rest
    return ()
