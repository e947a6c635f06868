import numpy as np
import pytest

from edge_runtime.tasks.activity.smoothing import LabelSmoother
from edge_runtime.tasks.activity.spec import ActivitySpec, TraceSpec
from edge_runtime.times import MINUTE

SPEC = ActivitySpec(
    labels=("a", "b"), inputs=TraceSpec(sensors=("s",)), stickiness=0.25, tick_margin=0.5, longest_silence=(0, 1500)
)


@pytest.mark.parametrize(
    ("second", "wanted"),
    [
        ([0.1, 0.9], [0, 1]),
        ([0.1, 0.55, 0.45, 0.55, 0.45, 0.55, 0.45], [0] * 7),
        ([0.1, 0.55, 0.55, 0.55, 0.45], [0, 0, 0, 1, 1]),
    ],
    ids=["a clear change passes at once", "a near tie does not flicker", "a small lead that lasts passes"],
)
def test_smoothing(second, wanted):
    rows = np.array([[1 - share, share] for share in second])
    assert LabelSmoother(SPEC).follow(rows, rows, {}) == wanted


def test_a_tick_changes_the_label_only_when_sure_and_only_for_a_silence_like_those_of_training():
    rows = np.array([[0.9, 0.1], *[[0.3, 0.7]] * 20, *[[0.2, 0.8]] * 7])
    ticks = {minute: minute * MINUTE for minute in range(1, len(rows))}
    assert LabelSmoother(SPEC).follow(rows, rows, ticks) == [0] * 21 + [1] * 5 + [0] * 2
