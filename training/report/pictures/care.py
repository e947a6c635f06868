"""The resident's last days, a row each."""

import re
from collections.abc import Iterator
from typing import cast

from edge_runtime.tasks.care.spec import BATHROOM, IN_BED, KITCHEN, MOVING, OUT, RESTING, Care, CareSpec
from edge_runtime.tasks.care.summary import HOUR_SLOTS
from training.report.drawing import FLAGGED, MEASURED, OTHER, QUIET, Figure, Pen, Picture, named_axis
from training.report.pictures import Compared

_DAYS = 31
_NAMES = {
    IN_BED: "In the bedroom",
    RESTING: "Resting",
    MOVING: "Moving about",
    KITCHEN: "Kitchen",
    BATHROOM: "Bathroom",
    OUT: "Out",
}
_COLOURS = "#4a56a8", "#a5d6d0", MEASURED, FLAGGED, OTHER, QUIET


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    days = {day.date: day.slots for day in subject.bundle.spec("care", CareSpec).diary}
    days |= {result.today.date: result.today.slots for result in cast(list[Care], subject.results["care"])}
    dates = sorted(days)[-_DAYS:]
    caption = "Where the resident was on each day, by the local hour. A gap is time that was not heard."
    yield Picture("The days at a glance", caption, [_strips({f"{date:%a %d %b}": days[date] for date in dates})])


def _strips(days: dict[str, str]) -> Figure:
    bars = []
    for (code, name), colour in zip(_NAMES.items(), _COLOURS, strict=True):
        runs = [(row, run.span()) for row, slots in enumerate(days.values()) for run in re.finditer(f"{code}+", slots)]
        placed = {
            "y": [row for row, _ in runs],
            "base": [start / HOUR_SLOTS for _, (start, _) in runs],
            "x": [(end - start) / HOUR_SLOTS for _, (start, end) in runs],
        }
        looks = {"marker": {"color": colour, "line": {"width": 0}}, "width": 0.8, "hoverinfo": "name"}
        bars.append({"type": "bar", "orientation": "h", "name": name, **placed, **looks})
    axes = {"xaxis": {"range": [0, 24], "dtick": 3}, "yaxis": named_axis(days, range=[len(days) - 0.5, -0.5])}
    return Figure("", bars, {"barmode": "overlay", "height": 130 + 20 * len(days), **axes})
