from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.bundle.manifest import Score
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE
from training.demo.home import FIRST_MONDAY
from training.report import health
from training.report.drawing import MOST_POINTS, Pen
from training.report.words import alerts_card, score_rows, task_card

PEN = Pen("Europe/Berlin")
ROWS = 8 * 1440


def site(change=lambda value: None):
    """Two thermometers for eight days. `change` edits (rows, 2); infinity is a reading that never came."""
    value = 20 + np.sin(np.arange(2 * ROWS)).reshape(ROWS, 2)
    change(value)
    row, sensor = np.nonzero(~np.isinf(value))
    sensors = tuple(Sensor(name=name, period=60, max_age=120, usual=(19, 20, 21)) for name in "ab")
    return History(sensors, Readings.of(FIRST_MONDAY + row * MINUTE, sensor, value[row, sensor]))


def test_a_sound_history_has_no_findings():
    assert list(health.findings(health.examine(site()), PEN, trained_on_it=True)) == []


@pytest.mark.parametrize(
    ("cells", "value", "said"),
    [
        (np.s_[:, 1], np.inf, "No readings at all: b."),
        (np.s_[-30:, 1], np.inf, "Silent at the end of the history: b."),
        (np.s_[1000:3880, 0], np.nan, "Often without a value: a (25%)."),
        (np.s_[61:240], np.inf, "No sensor reported for 3 h, from 5 Jan 2026 02:00."),
        (np.s_[500, 1], -127, "may be error codes: b (-127)."),
        (np.s_[:, 0], 20, "nothing can be learned from: a."),
        (np.s_[ROWS // 2 :, 0], 26, "so train again: a (50%)."),
    ],
)
def test_each_flaw_is_named_and_no_other(cells, value, said):
    (finding,) = health.findings(health.examine(site(lambda table: table.__setitem__(cells, value))), PEN, True)
    assert said in finding


def test_coverage_is_the_share_of_time_with_a_value_also_past_the_limit_of_readings(monkeypatch):
    history = site(lambda table: table[6 * 1440 : 7 * 1440, 1].fill(np.inf))
    assert health.examine(history).covered.mean(axis=0) == pytest.approx([1, 7 / 8], abs=1e-3)
    monkeypatch.setattr(health, "MOST_READINGS", 2 * 1440 + 720)  # from the middle of the gap
    assert health.examine(history).covered.mean(axis=0) == pytest.approx([1, 2 / 3], abs=1e-3)


def test_a_door_that_first_moves_late_has_no_gap():
    history = History((Sensor(name="t"), Sensor(name="door", kind="state")), Readings.of([0, DAY], [0, 1], [20, 1]))
    assert health.examine(history).covered.min() == 1


def test_a_long_line_is_thinned_and_keeps_its_peaks_and_gaps():
    history = site(lambda table: table[5000:5100].fill(np.inf))
    value = history.readings.value.copy()
    value[[778, 20_000]] = 99, -99
    drawn = np.array(PEN.readings("", replace(history, readings=replace(history.readings, value=value)), 0)["y"])
    assert len(drawn) <= 2 * MOST_POINTS + 1
    assert (np.nanmax(drawn), np.nanmin(drawn), np.isnan(drawn).sum()) == (99, -99, 1)


@pytest.mark.parametrize(
    ("score", "word"),
    [
        (Score("error", 1, 2), "beats its baseline"),
        (Score("error", 2, 1), "worse than its baseline"),
        (Score("F1", 2, 1, higher_is_better=True), "beats its baseline"),
        (Score("F1", 90, 90.5, higher_is_better=True), "level with its baseline"),
        (Score("alerts per week", 3, 50), "over the budget"),
    ],
)
def test_a_verdict_knows_which_way_is_better(score, word):
    assert task_card("fill", [score], budget=1).word == word


def test_a_comparison_marks_the_better_figure():
    rows = score_rows([{"fill": [Score("error", 2, 3)]}, {"fill": [Score("error", 1, 3), Score("new", 5)]}])
    assert [row["cells"] for row in rows] == [[("2", False), ("1", True)], [("–", False), ("5", False)]]


def test_no_weekly_rate_is_made_of_a_few_hours():
    assert alerts_card(["anomaly"], 3 * HOUR, 1, False).figure == "–"
    assert alerts_card(["anomaly"], 2 * DAY, 1, False).figure == "3.5"
