"""Figures as plotly.js takes them: plain records, with a bounded number of points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import micros, to_datetime, zone

Json = dict[str, Any]
MEASURED, MODEL, OTHER, QUIET, FLAGGED, LIMIT = "#12948d", "#7c5cdb", "#d6558f", "#8b93a1", "#e9a23b", "#d64545"
COLOURS = (MEASURED, MODEL, "#e08a1e", "#3b82d6", OTHER, "#6a9a2d", QUIET, "#c2583b", "#2bb3d4", "#a8872b", "#a255b8")
MOST_POINTS = 1500


@dataclass(frozen=True)
class Figure:
    name: str
    data: list[Json]
    layout: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Picture:
    """With several figures, the reader chooses one by its name."""

    title: str
    caption: str
    figures: Sequence[Figure]
    wide: bool = False
    """On a phone it scrolls sideways, as its names would run into each other."""


def plain(text: str) -> str:
    """plotly.js reads a few tags in any text that it draws."""
    return escape(text, quote=False)


def named_axis(names: Iterable[str], **more: object) -> Json:
    """Positions stand for the names, which plotly.js would otherwise take for numbers or dates where it can."""
    labels = [plain(name if len(name) <= 32 else f"…{name[-31:]}") for name in names]
    return {"tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False, "ticks": "", **more}


def unit_axis(sensor: Sensor) -> Json:
    return {"ticksuffix": f" {plain(sensor.unit)}" if sensor.unit else ""}


def short(values: ArrayLike) -> list[float]:
    """As few digits as a float32 needs. NaN is encoded as null, which is a gap."""
    return np.clip(np.asarray(values, float), -1e30, 1e30).astype(np.float32).astype(str).astype(float).tolist()


def highest_of_each_run(values: NDArray) -> NDArray[np.intp]:
    """At most MOST_POINTS positions, so that no peak is lost."""
    run = -(-len(values) // MOST_POINTS) or 1
    padded = np.pad(np.nan_to_num(values, nan=-np.inf), (0, -len(values) % run), constant_values=-np.inf)
    return padded.reshape(-1, run).argmax(axis=1) + np.arange(0, len(values), run)


class Pen:
    """Draws over time, as the site's clocks showed it."""

    def __init__(self, timezone: str) -> None:
        self._zone = zone(timezone)

    def minute(self, instant: int) -> str:
        moment = to_datetime(instant).astimezone(self._zone)
        return f"{moment.day} {moment:%b %Y %H:%M}"

    def times(self, instants: ArrayLike) -> list[str]:
        moments = (to_datetime(each).astimezone(self._zone) for each in np.asarray(instants).tolist())
        return [moment.replace(tzinfo=None).isoformat(" ")[:23] for moment in moments]

    def line(self, name: str, time: ArrayLike, value: ArrayLike, colour: str, width: float = 1.6) -> Json:
        style = {"mode": "lines", "line": {"color": colour, "width": width}}
        return {"name": plain(name), "x": self.times(time), "y": short(value), **style}

    def band(self, name: str, time: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> Json:
        x = self.times(time)
        return _area(name, x + x[::-1], short(low) + short(high)[::-1], colour)

    def shading(self, name: str, spans: Iterable[tuple[int, int]]) -> list[Json]:
        """Shapes as high as the figure."""
        style = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": f"{FLAGGED}33", "layer": "below"}
        edge = {"width": 1, "color": f"{FLAGGED}55"}  # so that a short one still shows
        return [
            dict(zip(("x0", "x1"), self.times(span), strict=True), **style, line=edge, name=name, showlegend=not n)
            for n, span in enumerate(spans)
        ]

    def readings(self, name: str, history: History, sensor: int, colour: str = MEASURED) -> Json:
        """The line breaks where the sensor was silent."""
        own = history.readings[history.readings.sensor == sensor]
        patience = micros(history.sensors[sensor].max_age or 0)
        resumed = np.flatnonzero(np.diff(own.time) > patience) + 1 if patience else np.zeros(0, int)
        time, value = np.insert(own.time, resumed, own.time[resumed - 1]), np.insert(own.value, resumed, np.nan)
        kept = np.union1d(highest_of_each_run(value), highest_of_each_run(-value))
        kept = np.union1d(kept, np.flatnonzero(np.isnan(value))[:MOST_POINTS])
        return self.line(name, time[kept], value[kept], colour)


def _area(name: str, x: list[str], y: list[float], colour: str) -> Json:
    style = {"fill": "toself", "fillcolor": f"{colour}30", "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    return {"name": name, "x": x, "y": y, **style}
