"""Units: which words are one, and how a value in one becomes a value in another. For histories and live messages."""

import re
from functools import lru_cache
from typing import NamedTuple

TOTALS = frozenset({"Wh", "kWh", "MWh", "GWh", "MJ", "GJ", "m³", "m3", "ft³", "gal", "L", "l"})
"""Units that meters count in."""
_SI_PREFIXES = {"": 1, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9}
_DATA_PREFIXES: dict[str, float] = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_DATA_PREFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}


def _prefixed(base: str, size: float = 1, prefixes: dict[str, float] = _SI_PREFIXES) -> dict[str, float]:
    return {prefix + base: factor * size for prefix, factor in prefixes.items()}


_TIMES: dict[str, float] = {"sec": 1, "min": 60, "mins": 60, "h": 3600, "hr": 3600, "hour": 3600, "hours": 3600}
_TIMES |= {"d": 86400, "day": 86400, "days": 86400, "week": 604800, "weeks": 604800}
_FAMILIES: tuple[dict[str, float], ...] = (
    *map(_prefixed, ("W", "V", "A", "VA", "Hz", "Ω", "N", "S")),
    _prefixed("var") | _prefixed("VAr"),
    _prefixed("lx") | {"lux": 1.0},
    _prefixed("Wh") | _prefixed("J", 1 / 3600),
    _prefixed("Pa") | _prefixed("bar", 1e5) | {"psi": 6894.757, "inHg": 3386.389, "mmHg": 133.322},
    _prefixed("g") | {"ug": 1e-6, "lb": 453.59237, "oz": 28.349523125},
    _prefixed("m") | {"in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    _prefixed("L") | _prefixed("l") | {"m³": 1e3, "m3": 1e3, "ft³": 28.316846592, "CCF": 2831.6846592, "gal": 3.785412},
    _prefixed("s") | _TIMES,
    _prefixed("B", 1, _DATA_PREFIXES) | _prefixed("b", 1 / 8, _DATA_PREFIXES) | _prefixed("bit", 1 / 8, _DATA_PREFIXES),
    {"°C": 1, "°F": 1 / 1.8, "K": 1},
    {"ppm": 1, "ppb": 1e-3},
    {"": 1, "K": 1e3, "Mil": 1e6, "Bil": 1e9},  # Grafana's short numbers
)
"""The units of one quantity, each with its size."""
_ZEROS_IN_CELSIUS = {"°C": 0.0, "°F": -32 / 1.8, "K": -273.15}
_UNCONVERTED = {"%", "rpm", "dB", "dBm", "pH", "-", "NTU", "°", "m²", "m2"}
_DEGREES = re.compile(r"([CF])|(?i:(?:[°º˚]|deg(?:rees?)?)[ ._]?([cf])|(?:degrees? )?(?:(c)el(?:sius)?|(f)ahrenheit))")
_OTHER_NAMES = {"℃": "°C", "℉": "°F", "%RH": "%", "mph": "mi/h", "kph": "km/h", "gpm": "gal/min"}


class UnitChange(NamedTuple):
    """A value in the new unit is `value * scale + offset`."""

    scale: float
    offset: float = 0.0


SAME_UNIT = UnitChange(1.0)


def is_unit(text: str) -> bool:
    parts = _standard(text).split("/")
    return all(part and (part in _UNCONVERTED or any(part in sizes for sizes in _FAMILIES)) for part in parts)


def with_degree_sign(unit: str) -> str:
    """`C`, `Deg C` and `Cel` are `°C`. Other units stay as they are."""
    degrees = _DEGREES.fullmatch(unit)
    return f"°{degrees[degrees.lastindex or 0].upper()}" if degrees else unit


@lru_cache(maxsize=1024)
def conversion(given: str, wanted: str) -> UnitChange | None:
    """From one unit to the other, if they measure the same thing."""
    given = _standard(given)
    wanted = _standard(wanted)
    if given == wanted:
        return SAME_UNIT
    if given.count("/") == wanted.count("/") == 1:
        amount, per = map(conversion, given.split("/"), wanted.split("/"))
        return UnitChange(amount.scale / per.scale) if amount and per else None
    sizes = next((sizes for sizes in _FAMILIES if given in sizes and wanted in sizes), None)
    if sizes is None:
        return None
    is_temperature = "°C" in sizes
    shift = _ZEROS_IN_CELSIUS[given] - _ZEROS_IN_CELSIUS[wanted] if is_temperature else 0.0
    return UnitChange(sizes[given] / sizes[wanted], shift / sizes[wanted])


def plainest(units: list[str]) -> str:
    """Of a sensor's units, commonest first, the one to keep: W where it has both kW and W."""
    alike = [unit for unit in units if conversion(unit, units[0])]
    unprefixed = (unit for unit in alike if any(sizes.get(unit) == 1 for sizes in _FAMILIES))
    return next(unprefixed, units[0])


def _standard(unit: str) -> str:
    return _OTHER_NAMES.get(unit) or with_degree_sign(unit)
