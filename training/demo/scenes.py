"""What goes wrong on the simulated home's last day. Each task has a scene."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.times import HOUR, MINUTE
from training.demo.home import FREEZER, Home, movements


@dataclass(frozen=True)
class Scene:
    """One thing that goes wrong, from a local hour and for some hours."""

    hour: float
    hours: float
    caption: str
    stage: Callable[[Home, int, int], None]
    """Changes the home's readings from a start to an end."""

    def start(self, midnight: int) -> int:
        return midnight + round(self.hour * HOUR)


def _during(home: Home, start: int, end: int) -> NDArray[np.bool_]:
    return (home.time >= start) & (home.time < end)


def _night_walk(home: Home, start: int, end: int) -> None:
    home.events = [row for row in home.events if not start - MINUTE <= row[0] < end + MINUTE]
    for spell in ((start, end, "Away"), (end, end + MINUTE, "Sleeping")):
        home.events += movements(spell, np.random.default_rng(0))


def _nobody_gets_up(home: Home, start: int, end: int) -> None:
    """Until a neighbour comes in, and the two of them sit down."""
    rng = np.random.default_rng(0)
    back_home = next(stop for _, stop, label in home.activities if label == "Away" and stop > end)
    home.events = [row for row in home.events if not start <= row[0] < back_home]
    home.events += [row for row in movements((start, end, "Away"), rng) if row[0] > start + HOUR]
    home.events += movements((end, back_home, "Relaxing"), rng)


def _dead_battery(home: Home, start: int, end: int) -> None:
    home.measured["living/temperature"][_during(home, start, end)] = np.nan


def _biased_probe(home: Home, start: int, end: int) -> None:
    home.measured["bedroom/temperature"][_during(home, start, end)] += 0.8


def _failing_freezer(home: Home, start: int, end: int) -> None:
    rows = _during(home, start, end)
    home.measured[FREEZER][rows] += 2.5 * (home.time[rows] - start) / HOUR


SCENES = (
    Scene(2.5, 0.7, "someone slips out of the front door in the night", _night_walk),
    Scene(5.5, 4, "the resident lies still, and will not get up until a neighbour comes at 09:30", _nobody_gets_up),
    Scene(10.5, 2, "the living room's thermometer loses its battery for two hours", _dead_battery),
    Scene(13.5, 3.5, "the bedroom's thermometer starts to read 0.8 °C too high", _biased_probe),
    Scene(19.5, 4.5, "the freezer's compressor stops; it will pass -12 °C at about 22:15", _failing_freezer),
)


def stage_scenes(home: Home, midnight: int) -> None:
    for scene in SCENES:
        scene.stage(home, scene.start(midnight), scene.start(midnight) + round(scene.hours * HOUR))
