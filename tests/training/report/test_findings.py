import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, MINUTE
from training.config.site import Site
from training.core.job import Job
from training.demo.home import FIRST_MONDAY
from training.report.drawing import Pen
from training.report.findings import findings
from training.report.health import examine

ROWS = 8 * 1440


def site(cells=np.s_[:0], value=0):
    """Two thermometers for eight days, with `value` in some cells of (rows, 2). Infinity never came."""
    table = 20 + np.sin(np.arange(2 * ROWS)).reshape(ROWS, 2)
    table[cells] = value
    row, sensor = np.nonzero(~np.isinf(table))
    sensors = tuple(Sensor(name=name, period=60, max_age=120, usual=(19, 20, 21)) for name in "ab")
    return Job(Site.load(), History(sensors, Readings.of(FIRST_MONDAY + row * MINUTE, sensor, table[row, sensor])), 60)


def said_of(job):
    return [str(finding) for finding in findings(examine(job), Pen("Europe/Berlin"))]


def test_a_sound_history_has_no_findings():
    assert said_of(site()) == []


def test_a_machine_that_rests_at_zero_or_full_power_is_neither_frozen_nor_wild():
    assert said_of(site(np.s_[np.r_[0:2000:50, 2000:4000], 0], 21)) == []
    assert said_of(site(np.s_[2000:4000, 0], 0)) == []


@pytest.mark.parametrize(
    ("cells", "value", "said"),
    [
        (np.s_[:, 1], np.inf, "No readings at all: b."),
        (np.s_[-10:, 1], np.inf, "Silent at the end of the history: b."),
        (np.s_[1021:1321, 0], np.nan, "Without a value: a for 5 h from 5 Jan 2026 18:00, and 3% of the time"),
        (np.s_[1::10, 0], np.nan, "Without a value: a for 10% of the time."),
        (np.s_[61:240], np.inf, "No sensor reported: for 3 h from 5 Jan 2026 02:00."),
        (np.s_[1440:-1440], np.inf, "No sensor reported: for 6 days"),
        (np.s_[500, 1], -127, "Error codes in place of readings: b sends -127 in up to 0.1%"),
        (np.s_[::33, 1], -127, "Error codes in place of readings: b sends -127 in 3%"),
        (np.s_[::33, 1], 255, "Readings far from all others: b sends 255 in 3%"),
        (np.s_[::33, 1], 0, "Readings far from all others: b sends 0 in 3%"),
        (np.s_[500, 1], 1234, "Readings far from all others: b sends 1234"),
        (np.s_[1440 : 6 * 1440, 0], 20.5, "Frozen at one value: a for 5 days from 6 Jan 2026 01:00."),
        (np.s_[1440 : 6 * 1440, 0], 21, "Frozen at one value: a for 5 days"),
        (np.s_[np.arange(ROWS) % 1440 > 1000, 0], 20.5, "Frozen at one value: a for 7.3 h"),
        (np.s_[5:, 0], 20.5, "Frozen at one value: a for 8 days"),
        (np.s_[:, 0], 20, "Always the same value: a."),
        (np.s_[ROWS // 2 :, 0], np.linspace(25, 27, ROWS // 2), "range that was trained on: a (50%)."),
    ],
)
def test_each_flaw_is_named_and_no_other(cells, value, said):
    (finding,) = said_of(site(cells, value))
    assert said in finding


def test_coverage_is_the_share_of_time_with_a_value():
    covered = examine(site(np.s_[6 * 1440 : 7 * 1440, 1], np.inf)).covered
    assert covered.mean(axis=0) == pytest.approx([1, 7 / 8], abs=1e-3)


def test_a_door_that_first_moves_late_has_no_gap():
    history = History((Sensor(name="t"), Sensor(name="door", kind="state")), Readings.of([0, DAY], [0, 1], [20, 1]))
    assert examine(Job(Site.load(), history, 60)).covered.min() == 1
