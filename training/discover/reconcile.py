"""Makes a live sensor agree with its history: the same unit, kind and categories."""

from contextlib import suppress
from statistics import median

from msgspec.structs import replace

from edge_runtime.data.misfit import TO_FAHRENHEIT, conversion_for
from edge_runtime.data.units import UnitChange, conversion
from edge_runtime.payloads.channel import Channel
from training.discover.matching import Match
from training.survey.found import Found


def reconcile(found: Found, match: Match) -> None:
    """The live values are converted, since the history cannot be."""
    old = match.old
    sent_unit = found.unit
    if not match.is_sure:
        found.doubts.append("`history_name` is matched by likeness; take it out if that is another sensor")
    found.kind = found.kind or old.kind
    if old.place and not old.name.startswith(old.place):  # an area of Home Assistant's, and no part of a name
        found.place = old.place
    if found.on_battery and old.max_age:
        found.max_age = None  # training learns a closer one from its rhythm
    if found.kind == "category":
        found.categories = tuple(dict.fromkeys([*old.categories, *found.categories]))
    if found.kind not in ("measurement", "counter"):
        return
    if old.unit and found.unit and old.unit != found.unit:
        if change := conversion(found.unit, old.unit):
            _convert(found, change, old.unit)
        else:
            found.doubts.append(f"it is sent in {found.unit} but its history is in {old.unit}; set `scale` if need be")
            return
    found.unit = found.unit or old.unit
    if found.kind == "measurement" and (value := _live_value(found, sent_unit)) is not None:
        guess = conversion_for(replace(old, unit=found.unit, quantity=found.quantity), value)
        said = f"it reads {value:.4g}, which is unlike its history"
        if guess == TO_FAHRENHEIT and found.unit == "°C" and not old.unit:
            # Home Assistant exports what it displays, with no unit.
            _convert(found, UnitChange(TO_FAHRENHEIT.scale, TO_FAHRENHEIT.offset), "°F")
            found.doubts.append(f"{said}; the history was taken to be in °F, and its source converts to that")
        elif guess:
            found.doubts.append(f"{said}; if its unit differs, its source needs {guess}")


def _convert(found: Found, change: UnitChange, unit: str) -> None:
    found.unit = unit
    if not found.source.unit:  # with one, the gateway converts from whatever each message states
        scale = found.source.scale * change.scale
        offset = found.source.offset * change.scale + change.offset
        found.change_source(scale=float(f"{scale:.10g}"), offset=float(f"{offset:.10g}"))


def _live_value(found: Found, sent_unit: str) -> float | None:
    channel = Channel(0, found.sensor(), found.source)
    if found.source.unit:
        channel.state_unit(sent_unit)
    values = []
    for given in found.heard:
        with suppress(ValueError):
            values.append(channel.reading(given))
    numbers = [value for value in values if value is not None and value == value]
    return median(numbers) if numbers else None
