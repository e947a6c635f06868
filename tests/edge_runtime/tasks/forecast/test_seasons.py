from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.tasks.forecast.seasons import Seasons
from edge_runtime.tasks.forecast.spec import DayView, Spec
from edge_runtime.times import DAY, HOUR, MINUTE, to_instant

STEP, STEPS_A_DAY = 20 * MINUTE, 72
KNOTS = list(range(-2, 7))
DAYS = list(range(1, 7))
VIEWS = [DayView(DAYS, 0.3, 0.002, relative=True), DayView(DAYS, 1, 0.05, relative=True), DayView([7, 14])]
SPEC = Spec(horizon=12, nodes=[0], decimals=[3], slot=2, views=VIEWS, knots=KNOTS, slot_lags=[])
LATEST, LIKE_DAYS, WEEKS = range(3)
TIME = to_instant(datetime(2026, 3, 9, tzinfo=UTC)) + np.arange(22 * STEPS_A_DAY) * STEP  # from a Monday


def views(value, time=TIME, timezone="UTC", cuts=()):
    seasons, value = Seasons(SPEC, STEP, timezone), np.asarray(value, np.float32)[:, None]
    parts = [slice(start, stop) for start, stop in pairwise(sorted({0, *cuts, len(time)}))]
    return np.concatenate([seasons.push(time[part], value[part], np.ones(len(time[part]), bool)) for part in parts])[
        :, 0
    ]


@pytest.mark.parametrize("row", [-20, -21])
def test_views_follow_the_same_time_of_earlier_days_and_weeks(row):
    steps = np.arange(len(TIME))
    seen, course = views(steps)[row], steps[row] + SPEC.slot * np.array(KNOTS)
    assert seen[LATEST, :-1] == pytest.approx(course - 3.4 * STEPS_A_DAY, abs=0.15 * STEPS_A_DAY)  # mostly Friday
    assert np.diff(seen[LATEST, :-1]) == pytest.approx(SPEC.slot, abs=1e-2)
    assert seen[WEEKS] == pytest.approx([*(course - 10.5 * STEPS_A_DAY), 2])


def test_a_monday_is_likened_to_workdays_and_a_sunday_to_saturday():
    seen = views(time_of_week(TIME, "UTC") >= 5 * DAY)[STEPS_A_DAY // 2 :: STEPS_A_DAY, LIKE_DAYS, 0]
    assert seen[7] < 0.05 and seen[13] > 0.75


def test_earlier_days_go_by_the_local_clock_when_summer_time_begins():
    hour = time_of_week(TIME, "Europe/Berlin") % DAY / HOUR
    sunday_noon = 20 * STEPS_A_DAY + 30
    assert hour[sunday_noon] == 12
    assert views(hour, timezone="Europe/Berlin")[sunday_noon, LATEST, KNOTS.index(0)] == pytest.approx(12, abs=0.4)


def test_days_that_were_never_seen_have_no_weight():
    after_a_pause = np.where(np.arange(len(TIME)) < len(TIME) - 5, TIME, TIME + 60 * DAY)
    weights = views(np.ones(len(TIME)), after_a_pause)[..., -1]
    assert not weights[: STEPS_A_DAY // 2].any() and weights[-6].all() and not weights[-5:].any()


@given(cuts=st.lists(st.integers(0, len(TIME)), max_size=8))
def test_any_batching_gives_the_same_views(cuts):
    rng = np.random.default_rng(0)
    value = np.where(rng.random(len(TIME)) < 0.1, np.nan, rng.normal(size=len(TIME)))
    np.testing.assert_allclose(views(value, cuts=cuts), views(value), atol=1e-5)


def test_a_horizon_of_a_whole_day_still_views_yesterday_and_never_the_future():
    spec = Spec(horizon=24, nodes=[0], decimals=[3], slot=1, views=[DayView([1])], knots=[0, 23, 24], slot_lags=[])
    hours = np.arange(100)
    seen = Seasons(spec, HOUR, "UTC").push(hours * HOUR, hours[:, None].astype(np.float32), hours == 90)
    assert seen.ravel().tolist() == [66, 89, 89, 1]
