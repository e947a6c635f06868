"""What a sensor's key and first values say about its kind, unit, quantity and place."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from edge_runtime.data.values import MISSING_WORDS
from edge_runtime.payloads.channel import OTHER, WORDS, as_text
from training.survey.found import Found

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_DIAGNOSTIC = re.compile(
    r"\b(link ?quality|lqi|rssi|snr|wi ?fi|b?ssid|uptime|heap|firmware|version|update|battery|batt|last seen|"
    r"last active|signal (strength|level|quality)|(ip|mac)( address|$)|device temperature|power outage count|"
    r"restart reason|boot count)\b|^signal$"
)
_STORAGE = re.compile(r"\b(power|current|energy|soc|charge|discharge|temperature)\b")
_BOOKKEEPING = re.compile(
    r"(.* )?(id|idx|uuid|eui|serial( (no|number))?|time|timestamp|ts|unit|date|seq(uence)?( (no|num|number))?)|"
    r"(msg|message|packet|frame) (count|counter|no|num|number)|hwid|imei|sn|f cnt|f port|channel|endpoint"
)
_STATES = re.compile(r"\b(occupancy|motion|presence|contact|door|window|leak|smoke|relay|running|pir|switch)\b")
_COUNTERS = re.compile(r"(.* )?(a?energy|total|totali[sz]er|today|counter|k?wh|consumption)( \d+)?")
_MOMENTS = ("action", "event")
_MODES = re.compile(r"(.* )?(mode|state|status|activity)")
_QUANTITIES = {
    "temp": "temperature", "tempc": "temperature", "tempf": "temperature", "hum": "humidity", "rh": "humidity",
    "lux": "illuminance", "apower": "power", "aenergy": "energy", "occupancy": "motion", "pir": "motion",
    "press": "pressure", "volt": "voltage", "volts": "voltage", "amps": "current", "vib": "vibration",
}  # fmt: skip
_QUANTITIES |= {
    word: word
    for word in re.findall(
        r"\w+",
        "temperature humidity illuminance power energy motion presence pressure voltage current vibration flow level "
        "speed moisture frequency contact torque",
    )
}
_UNIT_ENDINGS = {
    "temperature c": "°C", "temperature f": "°F", "temp c": "°C", "temp f": "°F", "tempc": "°C", "tempf": "°F",
    "humidity": "%", "rh": "%", "lux": "lx", "pressure h pa": "hPa", "pressure k pa": "kPa", "rain mm": "mm",
    "km h": "km/h", "m s": "m/s", "power w": "W", "k wh": "kWh", "kwh": "kWh",
}  # fmt: skip
_ROOMS = re.compile(
    r"\b((master |guest |kids )?bed ?room( \d+)?|living( ?room)?|dining( ?room)?|bath ?room( \d+)?|kitchen|hall(way)?|"
    r"lounge|study|office|garage|garden|cellar|basement|attic|loft|landing|porch|laundry|utility|toilet|nursery|shed)\b"
)
_MOST_CATEGORIES = 32


@lru_cache(maxsize=65_536)
def words(text: str) -> tuple[str, ...]:
    """`Küche/motorTemp_2` is kuche, motor, temp and 2."""
    bare = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return tuple(word.casefold() for word in _WORD.findall(bare))


def slug(text: str) -> str:
    """As Home Assistant makes an entity id from a name in Latin letters."""
    bare = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "_", bare).strip("_")


def quantity_of(word: str) -> str:
    return _QUANTITIES.get(word, "")


def is_diagnostic(key: str) -> bool:
    """About the device and its link, not the site. A storage battery's power is about the site."""
    said = " ".join(words(key))
    if _BOOKKEEPING.fullmatch(said) and not re.search(r"\b(cycle|run|lead|dwell) time$", said):
        return True
    return bool(_DIAGNOSTIC.search(said)) and not ("battery" in said and _STORAGE.search(said))


def is_bookkeeping(key: str) -> bool:
    return words(key) in (("id",), ("time",), ("timestamp",), ("ts",))


def room_in(name: str) -> str:
    room = _ROOMS.search(" ".join(words(name)))
    return room[0] if room else ""


def complete(found: Found) -> str:
    """Fills in what its sender left unsaid. Gives the reason if it is no sensor."""
    said = " ".join(words(found.key))
    found.quantity = found.quantity or next(filter(None, map(quantity_of, reversed(words(found.key)))), "")
    found.place = found.place or found.device
    if not found.unit:
        found.unit = next((unit for end, unit in _UNIT_ENDINGS.items() if f" {said}".endswith(f" {end}")), "")
    texts = [text for text in dict.fromkeys(map(as_text, found.heard)) if text.lower() not in MISSING_WORDS]
    if found.kind == "category":
        return "" if found.categories else "text with no known values"
    return "" if found.kind else _infer_kind(found, said, texts)


def _infer_kind(found: Found, said: str, texts: list[str]) -> str:
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(float(text))
    if said.endswith(_MOMENTS) and said.split()[-1] in _MOMENTS and not numbers:
        found.kind = "event"
    elif texts and all(text.lower() in WORDS or text in ("0", "1") for text in texts) and len(numbers) < len(texts):
        found.kind = "state"
    elif texts and all(re.fullmatch(r"-?\d+(,\d+)?", text) for text in texts) and len(numbers) < len(texts):
        found.kind = "measurement"
        found.doubts.append(f"it sends {texts[0]!r}; if that comma is a decimal point, add `decimal_comma = true`")
    elif 2 * len(numbers) < len(texts):
        if (
            len(texts) > _MOST_CATEGORIES
            or max(map(len, texts)) > 40
            or (len(texts) < 2 and not _MODES.fullmatch(said))
        ):
            return "text"
        found.kind = "category"
        found.categories = tuple(dict.fromkeys([*sorted(texts), OTHER]))
        found.doubts.append(f"`categories` has only the texts that were heard; any other is read as {OTHER!r}")
    elif _COUNTERS.fullmatch(said) or found.unit in ("Wh", "kWh", "MWh"):
        found.kind = "counter"
    elif found.unit or not set(numbers) <= {0, 1}:
        found.kind = "measurement"
    elif numbers and _STATES.search(said) and not found.quantity.startswith(("temp", "power", "speed", "current")):
        found.kind = "state"
    return ""
