"""A simulated home with one resident. Nothing in it was measured."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.times import DAY, HOUR, MINUTE, SECOND, iso

STEP = 5 * MINUTE
FIRST_MONDAY = 1_767_571_200 * SECOND
ROOMS = ("bedroom", "bathroom", "kitchen", "living", "hall")
DOOR = "hall/door"
FREEZER = "freezer/temperature"
BASE_TOML = f"""\
[site]
name = "simulated-home"
timezone = "UTC"

[sensors."{FREEZER}"]
unit = "°C"
high = -12
"""
SITE_TOML = f"""\
{BASE_TOML}
[[alerts.rules]]
name = "left at night"
task = "activity"
equals = "Away"
between = ["23:00", "05:00"]
message = "Someone left the home at night."
"""
_ROUTINE = (
    (0.0, "Sleeping"), (6.8, "Washing"), (7.3, "Cooking"), (7.9, "Relaxing"), (8.6, "Away"), (12.2, "Cooking"),
    (13.0, "Relaxing"), (14.5, "Away"), (17.8, "Cooking"), (19.0, "Relaxing"), (22.2, "Washing"), (22.8, "Sleeping"),
)  # fmt: skip
_HAUNTS = {
    "Sleeping": (("bedroom",), 25 * MINUTE),
    "Washing": (("bathroom",) * 6 + ("bedroom",), MINUTE),
    "Cooking": (("kitchen",) * 7 + ("living",), MINUTE),
    "Relaxing": (("living",) * 8 + ("kitchen",), 4 * MINUTE),
}
"""Where an activity trips motion sensors, and the mean time between trips."""

Row = tuple[int, str, float | str]
Spell = tuple[int, int, str]


@dataclass
class Home:
    """Some simulated days: what the sensors reported, and what the resident did."""

    time: NDArray[np.int64]
    measured: dict[str, NDArray[np.float64]]
    """One value per `time`. NaN is not reported."""
    events: list[Row]
    activities: list[Spell]

    def rows(self, start: int, end: int) -> list[Row]:
        """Every reading from `start` up to but not including `end`, in time order."""
        rows = [row for row in self.events if start <= row[0] < end]
        for name, values in self.measured.items():
            kept = (self.time >= start) & (self.time < end) & ~np.isnan(values)
            rows += [
                (time, name, value)
                for time, value in zip(self.time[kept].tolist(), values[kept].round(2).tolist(), strict=True)
            ]
        return sorted(rows, key=lambda row: row[:2])

    def write_history(self, path: Path, start: int, end: int) -> Path:
        return _write(path, ("time", "sensor", "value"), [(iso(time), *rest) for time, *rest in self.rows(start, end)])

    def write_labels(self, path: Path) -> Path:
        return _write(path, ("start", "end", "label"), [(iso(a), iso(b), label) for a, b, label in self.activities])


def simulate(days: int, seed: int = 0, start: int = FIRST_MONDAY) -> Home:
    """`start` is a midnight."""
    rng = np.random.default_rng(seed)
    end = start + days * DAY
    changes = [
        (start + day * DAY + round((hour + rng.uniform(-0.2, 0.2) * (hour > 0)) * 3600) * SECOND, label)
        for day in range(days)
        for hour, label in _ROUTINE[day > 0 :]
    ]
    activities = [(a, b, label) for (a, label), (b, _) in pairwise([*changes, (end, "")])]
    events: list[Row] = [(start, name, "off") for name in (DOOR, *(f"{room}/motion" for room in ROOMS))]
    events += [row for spell in activities for row in movements(spell, rng)]
    time = np.arange(start, end, STEP)
    return Home(time, _climate(time, activities, rng), events, activities)


def movements(spell: Spell, rng: np.random.Generator) -> Iterator[Row]:
    start, end, label = spell
    if label == "Away":
        for at, order in ((start, ("hall/motion", DOOR)), (end - 30 * SECOND, (DOOR, "hall/motion"))):
            for turn, name in enumerate(order):
                yield from _pulse(at + (1 + 10 * turn) * SECOND, name)
        return
    rooms, pause = _HAUNTS[label]
    at = start + SECOND
    while at < end - 10 * SECOND:
        yield from _pulse(at, f"{rng.choice(rooms)}/motion")
        at += 10 * SECOND + round(rng.exponential(pause / SECOND)) * SECOND


def _pulse(at: int, name: str) -> list[Row]:
    return [(at, name, "on"), (at + 6 * SECOND, name, "off")]


def _climate(time: NDArray[np.int64], activities: list[Spell], rng: np.random.Generator) -> dict[str, NDArray]:
    def noise(size: float) -> NDArray:
        return rng.normal(0, size, len(time))

    def lagged(drive: NDArray, hours: float) -> NDArray:
        kernel = np.exp(-np.arange(6 * hours * HOUR // STEP) * STEP / (hours * HOUR))
        return np.convolve(drive, kernel / kernel.sum())[: len(drive)]

    def doing(label: str) -> NDArray:
        return np.any([(time >= a) & (time < b) for a, b, each in activities if each == label], axis=0).astype(float)

    daily = -np.cos(2 * np.pi * (time - 4 * HOUR) / DAY)
    weather = lagged(noise(10), 8)
    indoors = 1.2 * daily + weather
    measured = {
        f"{room}/temperature": mean + share * indoors + noise(0.04)
        for room, mean, share in zip(ROOMS, (18.5, 21.5, 20.5, 21.0, 19.0), (0.8, 0.7, 1.0, 1.1, 0.9), strict=True)
    }
    measured["kitchen/temperature"] += 0.3 * lagged(doing("Cooking"), 1)
    measured["bathroom/humidity"] = 48 - 2 * indoors + 12 * lagged(doing("Washing"), 0.5) + noise(0.3)
    measured[FREEZER] = -19 + 0.15 * indoors + 0.4 * np.sin(2 * np.pi * time / (50 * MINUTE)) + noise(0.05)
    return measured


def _write(path: Path, header: tuple[str, ...], rows: list[tuple]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
