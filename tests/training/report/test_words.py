import pytest

from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.data.sensors import Sensor
from tests.support.sites import recording_bundle
from training.report.words import score_rows, task_card


def manifest(horizon=6):
    tasks = {"forecast": TaskEntry(lookback=0, spec={"horizon": horizon})}
    return recording_bundle(Sensor(name="t"), step=600, tasks=tasks).manifest


@pytest.mark.parametrize(
    ("score", "word"),
    [
        (Score("error", 1, 2), "beats its baseline"),
        (Score("error", 2, 1), "worse than its baseline"),
        (Score("F1", 2, 1, higher_is_better=True), "beats its baseline"),
        (Score("F1", 90, 90.5, higher_is_better=True), "level with its baseline"),
    ],
)
def test_a_verdict_knows_which_way_is_better_and_needs_time(score, word):
    assert task_card("fill", [score], manifest()).word == word
    assert task_card("fill", [score], manifest(), is_too_short=True).tone == ""


def test_only_figures_from_the_same_test_are_compared_and_each_has_its_baseline():
    def rows(first, second, horizons=(6, 6)):
        found = score_rows([{"forecast": [first]}, {"forecast": [second]}], [manifest(each) for each in horizons])
        return [[(cell.figure, cell.baseline, cell.is_best) for cell in row.cells] for row in found]

    worse = Score("error", 2, 3, "last")
    assert rows(worse, Score("error", 1, 3, "last")) == [[("2", "last: 3", False), ("1", "last: 3", True)]]
    assert rows(worse, Score("error", 1, 9, "last")) == [[("2", "last: 3", False), ("1", "last: 9", False)]]
    assert rows(worse, Score("error", 1, 3, "last"), (6, 1)) == [
        [("2", "last: 3", False), ("–", "", False)],
        [("–", "", False), ("1", "last: 3", False)],
    ]


def test_raising_fewer_alerts_is_never_marked_as_better():
    scores = [{"anomaly": [Score("alerts per week", rate, 9), Score("time in alarm", rate)]} for rate in (0, 2)]
    (row,) = score_rows(scores, [manifest(), manifest()])
    assert not any(cell.is_best for cell in row.cells)
    assert task_card("anomaly", scores[0]["anomaly"], manifest()).tone == ""
