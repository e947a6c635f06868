"""Makes a live sensor agree with its history: the same unit, kind and categories."""

from contextlib import suppress
from statistics import median

from msgspec.structs import replace

from edge_runtime.data.misfit import TO_FAHRENHEIT, Conversion, conversion_for
from edge_runtime.payloads.channel import Channel
from training.discover.matching import Match
from training.survey.found import Found

_SIZES = (
    {"W": 1, "kW": 1e3, "MW": 1e6},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
    {"V": 1, "mV": 1e-3, "kV": 1e3},
    {"A": 1, "mA": 1e-3},
    {"Pa": 1, "hPa": 100, "mbar": 100, "kPa": 1e3, "bar": 1e5, "psi": 6894.757, "inHg": 3386.389, "mmHg": 133.322},
    {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704},
    {"m": 1, "cm": 0.01, "mm": 1e-3, "in": 0.0254, "ft": 0.3048},
    {"L": 1, "m³": 1e3, "gal": 3.785412},
    {"°C": 1, "degC": 1, "°F": 1 / 1.8, "degF": 1 / 1.8, "K": 1},
)
"""Each unit's size in the first of its family."""
_ZEROS = {"°F": -32 / 1.8, "degF": -32 / 1.8, "K": -273.15}


def reconcile(found: Found, match: Match) -> None:
    """The live values are converted, since the history cannot be."""
    old = match.old
    if not match.is_sure:
        found.doubts.append("`history_name` is matched by likeness; take it out if that is another sensor")
    found.kind = found.kind or old.kind
    if found.kind == "category":
        found.categories = tuple(dict.fromkeys([*old.categories, *found.categories]))
    if found.kind not in ("measurement", "counter"):
        return
    if old.unit and found.unit and old.unit != found.unit:
        if conversion := _between(found.unit, old.unit):
            _convert(found, conversion, old.unit)
        else:
            found.doubts.append(f"it is sent in {found.unit} but its history is in {old.unit}; set `scale` if need be")
            return
    found.unit = found.unit or old.unit
    if found.kind == "measurement" and (value := _live_value(found)) is not None:
        conversion = conversion_for(replace(old, unit=found.unit, quantity=found.quantity), value)
        said = f"it reads {value:.4g}, which is unlike its history"
        if conversion == TO_FAHRENHEIT and found.unit == "°C" and not old.unit:
            _convert(found, TO_FAHRENHEIT, "°F")  # Home Assistant exports what it displays, with no unit
            found.doubts.append(f"{said}; the history was taken to be in °F, and `scale` and `offset` convert to it")
        elif conversion:
            found.doubts.append(f"{said}; if its unit differs, its source needs {conversion}")


def _between(sent: str, wanted: str) -> Conversion | None:
    for size in _SIZES:
        if sent in size and wanted in size:
            return Conversion(size[sent] / size[wanted], (_ZEROS.get(sent, 0) - _ZEROS.get(wanted, 0)) / size[wanted])
    return None


def _convert(found: Found, conversion: Conversion, unit: str) -> None:
    scale, offset = found.source.scale * conversion.scale, found.source.offset * conversion.scale + conversion.offset
    found.change_source(scale=float(f"{scale:.10g}"), offset=float(f"{offset:.10g}"))
    found.unit = unit


def _live_value(found: Found) -> float | None:
    channel, values = Channel(0, found.sensor(), found.source), []
    for given in found.heard:
        with suppress(ValueError):
            values.append(channel.reading(given))
    numbers = [value for value in values if value is not None and value == value]
    return median(numbers) if numbers else None
