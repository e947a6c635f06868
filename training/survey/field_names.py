"""What the name of a column or a JSON key says that it is for, where that is not a reading."""

import re
from collections.abc import Container
from functools import lru_cache
from itertools import chain, count

from training.survey.meanings import words

_THINGS = "dev|device|sensor|node|station|stn|site|meter|machine|asset|thing|probe|logger|mote|module|equipment|feed"
_NUMBERS = "id|no|nr|num|number|code|key|serial|sn|eui|uid|uuid|address|addr|index"
_SENDER = re.compile(
    rf"({_THINGS}|unit|client|gateway|location|channel|slave|hw)s?({_NUMBERS}|name)|device|sensor|node|station|host(name)?|"
    r".*serial(no|nr|num|number)?|seriennummer|sn|mac(addr|address)?|imei|eui|idx|ean(code)?"
)
_SUBJECTS = {"id", "name", "tag", "label", "location", "room", "place", "site", "machine", "channel", "register"}
_SUBJECTS |= {"addr", "address", "slave", "sender", "from", "ch"}
_IDENTIFIER = re.compile(r"(.* )?(id|uuid|guid|idx)")
_DESCRIPTION = re.compile(
    r"(gps )?(lat|latitude|lon|lng|long|longitude|elevation|elev|ele|altitude|alt)( \w+)?|"
    r".*\b(firmware|version|code|no|nr|num|number)\b.*"
)
_ROW_NUMBER = re.compile(
    r"unnamed 0|(.* )?(id|index|idx|row|line|no|nr|num|number|record|rec|rn|entry|scan|sample|seq|sequence)|"
    r"(rec|row|seq|line)(no|nbr|num|id)|"
)
_UNIT_WORDS = {"unit", "units", "uom", "einheit", "eenheid", "unite", "unidad"}
_QUALITY_WORDS = {"quality", "qual", "q", "qc", "qa", "qaqc", "qf", "qn", "qualifier", "qualifiers", "qualitat"}
_QUALITY_WORDS |= {"flag", "flags", "cd", "valid", "validity", "validation"}
_STATUS_WORDS = {"status", "state"}
_QUALITY_FILLERS = {"code", "codes", "data", "opc", "trend", "detail", "control", "source"}
_TIME = re.compile(
    r"(.* )?((date ?)?time( ?stamp)?|date|ts|epoch|unix(time)?|utc|zeit(stempel)?|datum|millis|millitm|\w+ed at)"
    r"( (utc|local|gmt|unix|epoch|s|ms|us|ns|sec|seconds|iso))*|t|dt"
)

Words = tuple[str, ...]


def names_sender(name: str) -> bool:
    """`serialNumber` or `station_id`: it says which device a record is from, and never what was measured."""
    return bool(_SENDER.fullmatch("".join(words(name))))


def may_name_subject(name: str) -> bool:
    """`room` or `name`: it mostly says what a record is about, but could be a reading too."""
    return "".join(words(name)) in _SUBJECTS


def names_identifier(name: str) -> bool:
    return names_sender(name) or bool(_IDENTIFIER.fullmatch(" ".join(words(name))))


def describes_device(name: str) -> bool:
    """`latitude` or `firmware`: if it never changes, it is no reading."""
    return may_name_subject(name) or bool(_DESCRIPTION.fullmatch(" ".join(words(name))))


def names_row_number(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(" ".join(words(name))))


def names_time(name: str) -> bool:
    return bool(_TIME.fullmatch(" ".join(words(name))))


@lru_cache(maxsize=65_536)
def unit_of(name: str) -> Words | None:
    """Whose unit it holds: `TempUnit` gives ("temp",), a plain `unit` gives (), and any other name None."""
    said = words(name)
    if said[-3:-1] in (("unit", "of"), ("units", "of")):
        return said[:-3]
    return said[:-1] if said and said[-1] in _UNIT_WORDS else None


def quality_of(name: str) -> Words | None:
    """Whose quality it marks, as `unit_of` gives it. `air_quality` gives ("air",), so look for a column `air`."""
    said = words(name)
    subject = tuple(word for word in said if word not in _QUALITY_WORDS | _STATUS_WORDS | _QUALITY_FILLERS)
    if not (_QUALITY_WORDS | _STATUS_WORDS) & set(said):
        return None
    return () if said[0] == "qn" else subject  # the German weather service numbers its quality levels


def is_status(name: str) -> bool:
    """Of the names that `quality_of` knows, those that a machine's own state may have as well."""
    return not (_QUALITY_WORDS - {"flag", "flags", "q", "cd"}) & set(words(name))


def unused_name(name: str, used: Container[str]) -> str:
    """`name`, or else `name 2`, `name 3` and so on."""
    return next(each for each in chain([name], (f"{name} {number}" for number in count(2))) if each not in used)
