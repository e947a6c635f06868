"""Which tasks have lost to their baselines."""

import pytest

from edge_runtime.bundle.manifest import Score
from training.core.budget import ALERTS_PER_WEEK, FAULTS_FOUND, TIME_IN_ALARM, TIME_JUDGED, loss_to_baseline


@pytest.mark.parametrize(("found", "has_lost"), [(40.0, True), (60.0, False), (90.0, False)])
def test_faults_must_find_as_much_as_its_baseline(found, has_lost):
    assert bool(loss_to_baseline([Score(FAULTS_FOUND, found, 60.0)])) == has_lost


@pytest.mark.parametrize(("alerts", "in_alarm", "has_lost"), [(5, 70, True), (5, 10, False), (1, 70, False)])
def test_anomaly_loses_by_alarming_again_and_again_and_not_by_one_long_alarm(alerts, in_alarm, has_lost):
    scores = [Score(ALERTS_PER_WEEK, alerts, 0.0), Score(TIME_IN_ALARM, in_alarm), Score(TIME_JUDGED, 7)]
    assert bool(loss_to_baseline(scores)) == has_lost
