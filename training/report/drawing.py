"""Figures as plotly.js takes them: plain records, with a bounded number of points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import find_objects, label

from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import NEVER, micros, to_datetime, zone
from training.report.short_names import short_names

Json = dict[str, Any]
MEASURED = "#12948d"
MODEL = "#7c5cdb"
OTHER = "#d6558f"
QUIET = "#8b93a1"
FLAGGED = "#e9a23b"
LIMIT = "#d64545"
COLOURS = (MEASURED, MODEL, "#e08a1e", "#3b82d6", OTHER, "#6a9a2d", QUIET, "#8a4b2a")
_PATTERNS = ("", "/", ".", "x", "-", "|", "+", "\\")
MOST_POINTS = 1500


@dataclass(frozen=True)
class Figure:
    """What plotly.js draws at one time."""

    name: str
    data: list[Json]
    layout: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Picture:
    """With several figures, the reader chooses one by its name."""

    title: str
    caption: str
    figures: Sequence[Figure]


def plain(text: str) -> str:
    """plotly.js reads a few tags in any text that it draws."""
    return escape(text, quote=False)


def named_axis(names: Iterable[str], **more: object) -> Json:
    """Positions stand for the names, which plotly.js would otherwise take for numbers or dates where it can."""
    labels = [plain(name) for name in short_names(names)]
    return {"tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False, "ticks": "", **more}


def bar_marker(number: int) -> Json:
    """More colours than these cannot be told apart, so further bars get a pattern too."""
    turn, colour = divmod(number, len(COLOURS))
    pattern = {"shape": _PATTERNS[turn % len(_PATTERNS)], "fillmode": "overlay", "fgcolor": "#fff", "size": 5}
    return {"color": COLOURS[colour], "pattern": pattern}


def unit_axis(sensor: Sensor) -> Json:
    return {"ticksuffix": f" {plain(sensor.unit)}" if sensor.unit else ""}


def short(values: ArrayLike) -> list[float]:
    """As few digits as a float32 needs. NaN is encoded as null, which is a gap."""
    return np.clip(np.asarray(values, float), -1e30, 1e30).astype(np.float32).astype(str).astype(float).tolist()


def highest_of_each_run(values: NDArray, points: int = MOST_POINTS) -> NDArray[np.intp]:
    """At most that many positions, so that no peak is lost."""
    run = -(-len(values) // points) or 1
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
        """An outline for each stretch that has values."""
        times = self.times(time)
        lows = short(low)
        highs = short(high)
        x: list[str] = []
        y: list[float] = []
        for (run,) in find_objects(label(~np.isnan(lows))[0]) if lows else ():
            x += [*times[run], *times[run][::-1], times[run.start]]
            y += [*lows[run], *highs[run][::-1], np.nan]
        style = {"fill": "toself", "fillcolor": f"{colour}30", "mode": "lines", "line": {"width": 0}}
        return {"name": name, "x": x, "y": y, "hoverinfo": "skip", **style}

    def shading(self, name: str, spans: Iterable[tuple[int, int]], colour: str = FLAGGED) -> list[Json]:
        """Shapes as high as the figure."""
        style = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": f"{colour}2b", "layer": "below"}
        edge = {"width": 1, "color": f"{colour}55"}  # so that a short one still shows
        return [
            dict(zip(("x0", "x1"), self.times(span), strict=True), **style, line=edge, name=name, showlegend=not n)
            for n, span in enumerate(spans)
        ]

    def level(self, name: str, value: float) -> Json:
        """A shape as wide as the figure."""
        place = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": value, "y1": value}
        return {**place, "name": name, "line": {"color": LIMIT, "width": 1.2, "dash": "dot"}, "showlegend": True}

    def readings(
        self, name: str, history: History, sensor: int, colour: str = MEASURED, points: int = MOST_POINTS
    ) -> Json:
        """The line breaks where the sensor was silent."""
        own = history.readings[history.readings.sensor == sensor]
        time, value = broken(own.time, own.value, micros(history.sensors[sensor].max_age or 0) or NEVER)
        kept = np.union1d(highest_of_each_run(value, points), highest_of_each_run(-value, points))
        starts_a_gap = np.diff(np.isnan(value).astype(np.int8), prepend=0) > 0
        kept = np.union1d(kept, np.flatnonzero(starts_a_gap)[:points])
        return self.line(name, time[kept], value[kept], colour)


def broken(time: NDArray[np.int64], value: NDArray, patience: float) -> tuple[NDArray[np.int64], NDArray]:
    """With NaN wherever the next point is further off than `patience`. The last axis of `value` is time."""
    resumed = np.flatnonzero(np.diff(time) > patience) + 1
    return np.insert(time, resumed, time[resumed - 1]), np.insert(value, resumed, np.nan, axis=-1)
