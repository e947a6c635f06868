"""A row for each incident and each alert, which opens into a picture of what was seen against what was expected."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.wording import value_names
from edge_runtime.expectation.comparison import Expected
from edge_runtime.times import SECOND, micros, spoken, to_instant
from training.core.holes import Span
from training.core.listing import listed
from training.report.drawing import LIMIT, MODEL, Figure, Json, Pen, named_axis, unit_axis
from training.report.entry import Entry
from training.scoring.printing import EXPLANATIONS, lasted, outcome
from training.scoring.verdict import IncidentOutcome, Raised

MOST_ROWS = 200
_MOST_SENSORS = 3
_MOST_FIGURES = 200
"""Of one list. The rows of a long list get fewer sensors each."""
_POINTS = 120
_MARGIN_STEPS = 36
_BAND_SPREADS = 3


@dataclass(frozen=True)
class CloseUp:
    """One row, and the figures that it opens into."""

    when: str
    length: str
    word: str
    tone: str
    text: str
    figures: list[Figure]


class CloseUps:
    """Draws them for one bundle."""

    def __init__(self, entry: Entry, pen: Pen) -> None:
        self._pen = pen
        self._history = entry.evaluation.job.history
        self._step = micros(entry.manifest.step)
        self._position = {sensor.name: index for index, sensor in enumerate(self._history.sensors)}
        self._expected = _joined(entry.expected, len(self._position))

    def of_alerts(self, alerts: Sequence[Raised]) -> list[CloseUp]:
        """Of too many, the latest, and the unexplained before any other."""
        kept = sorted(alerts, key=lambda alert: (alert.explanation == "unexplained", alert.opened))[-MOST_ROWS:]
        rows = []
        for alert in sorted(kept, key=lambda alert: alert.opened):
            span = self._span_of(alert)
            figures = self._figures(alert.sensors, span, self._pen.shading("Alert", [span]), len(kept))
            tone = alert.severity if alert.explanation == "unexplained" else ""
            length = f"{lasted(alert)} · {alert.source} · {alert.severity}"
            rows.append(
                CloseUp(
                    self._pen.minute(span[0]), length, EXPLANATIONS[alert.explanation], tone, alert.message, figures
                )
            )
        return rows

    def of_incidents(
        self, incidents: Sequence[IncidentOutcome], alerts: Sequence[Raised], notes: Sequence[str]
    ) -> list[CloseUp]:
        """The missed ones first. `notes` say for each how another bundle did."""
        by_id = {alert.id: alert for alert in alerts}
        kept = sorted(zip(incidents, notes, strict=True), key=lambda pair: pair[0].alert is not None)[:MOST_ROWS]
        rows = []
        for incident, note in kept:
            alert = by_id.get(incident.alert or "")
            start = to_instant(incident.start)
            end = to_instant(incident.end)
            shapes = self._pen.shading("Incident", [(start, end)], LIMIT)
            shown = start, end
            if alert:
                opened, cleared = self._span_of(alert)
                shown = min(start, opened), end
                shapes += self._pen.shading("Alert", [(opened, cleared)])
            figures = self._figures(incident.sensors or (alert.sensors if alert else ()), shown, shapes, len(kept))
            text = alert.message if alert else _missed(incident)
            length = " · ".join(filter(None, [spoken((end - start) / SECOND), listed(incident.sensors), note]))
            rows.append(
                CloseUp(
                    self._pen.minute(start), length, outcome(incident), "good" if alert else "critical", text, figures
                )
            )
        return rows

    def _span_of(self, alert: Raised) -> Span:
        return to_instant(alert.opened), to_instant(alert.cleared) if alert.cleared else self._history.end

    def _figures(self, names: Sequence[str], span: Span, shapes: list[Json], rows: int) -> list[Figure]:
        margin = max(_MARGIN_STEPS * self._step, (span[1] - span[0]) // 2)
        shown = max(self._history.start, span[0] - margin), min(self._history.end, span[1] + margin)
        columns = [self._position[name] for name in names if name in self._position] or self._furthest_off(span)
        return [self._figure(column, shown, shapes) for column in columns[: min(_MOST_SENSORS, _MOST_FIGURES // rows)]]

    def _furthest_off(self, span: Span) -> list[int]:
        """The sensors, by how far they were from what was expected."""
        rows = slice(*self._expected.time.searchsorted([span[0], span[1] + self._step]))
        time = self._expected.time[rows]
        readings = self._history.between(*span).readings
        readings = readings[readings.time <= time.max(initial=span[0] - 1)]
        cells = time.searchsorted(readings.time), readings.sensor
        off = np.abs(readings.value - self._expected.value[rows][cells]) / self._expected.spread[rows][cells].clip(1e-9)
        count = len(self._position)
        total = np.bincount(readings.sensor, np.nan_to_num(off), count)
        return np.argsort(-total / np.bincount(readings.sensor, minlength=count).clip(1), kind="stable").tolist()

    def _figure(self, column: int, shown: Span, shapes: list[Json]) -> Figure:
        sensor = self._history.sensors[column]
        measured = self._pen.readings("Measured", self._history.between(*shown), column, points=_POINTS)
        if sensor.kind != "measurement":
            measured |= {"mode": "lines+markers", "line": measured["line"] | {"shape": "hv"}, "marker": {"size": 4}}
        names = value_names(sensor)
        limits = [self._pen.level("Limit", limit) for limit in (sensor.low, sensor.high) if limit is not None]
        layout = {
            "height": 240,
            "showlegend": True,
            "shapes": shapes + limits,
            "xaxis": {"type": "date", "range": self._pen.times(shown)},
            "yaxis": named_axis(names) if names else unit_axis(sensor),
        }
        # What is expected of a counter is its rise in a step, which does not go on the axis of its readings.
        expected = self._expected_lines(column, shown) if sensor.kind == "measurement" else []
        return Figure(sensor.name, [*expected, measured], layout)

    def _expected_lines(self, column: int, shown: Span) -> list[Json]:
        first, stop = self._expected.time.searchsorted([shown[0], shown[1] + 1])
        rows = slice(first, stop, 1 + (stop - first) // _POINTS)
        time = self._expected.time[rows]
        value = self._expected.value[rows, column]
        if np.isnan(value).all():
            return []
        reach = _BAND_SPREADS * self._expected.spread[rows, column]
        band = self._pen.band("Usual range", time, value - reach, value + reach, MODEL)
        return [band, self._pen.line("Expected", time, value, MODEL, 1.3)]


def _missed(incident: IncidentOutcome) -> str:
    if incident.sensors:
        return f"No alert opened about {listed(incident.sensors)}."
    return "No alert opened. The pictures are of the sensors that were furthest from what was expected."


def _joined(parts: Sequence[Expected], sensors: int) -> Expected:
    """Each fold also replays some time before its own, for which the fold before it holds."""
    nothing: NDArray[np.float32] = np.zeros((0, sensors), np.float32)
    time, rows = np.unique(np.concatenate([np.zeros(0, np.int64), *(part.time for part in parts)]), return_index=True)
    value = np.concatenate([nothing, *(part.value for part in parts)])
    spread = np.concatenate([nothing, *(part.spread for part in parts)])
    return Expected(time, value[rows], spread[rows])
