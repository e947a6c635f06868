from datetime import UTC, datetime, timedelta

import pytest

from training.retrain.folder import Round
from training.serve.retraining.schedule import Attempts, next_round
from training.serve.settings import RetrainingSettings

BEGAN = datetime(2030, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def ended(day, outcome):
    inputs = "digest" if outcome in ("deployed", "kept") else ""
    return Round(gateway="gw", time=BEGAN + day * DAY, outcome=outcome, reason="", inputs=inputs)


def due_day(rounds, is_stale=False, edited=-1, today=1000, **attempts):
    times = {"edited": BEGAN + edited * DAY, "now": BEGAN + today * DAY}
    due = next_round(RetrainingSettings(), Attempts(since=BEGAN, **attempts), rounds, is_stale=is_stale, **times)
    return (due - BEGAN) / DAY


def days_of_rounds(outcome, is_stale):
    rounds = []
    for _ in range(7):
        rounds.append(ended(due_day(rounds, is_stale), outcome))
    return [(each.time - BEGAN) / DAY for each in rounds]


def test_the_wait_starts_at_a_day_and_doubles_up_to_four_weeks():
    assert days_of_rounds("deployed", is_stale=False) == [1, 3, 7, 15, 31, 59, 87]


def test_a_stale_model_is_retrained_at_once_and_less_often_while_that_does_not_help():
    assert days_of_rounds("kept", is_stale=True) == [0, 2, 6, 13, 20, 27, 34]
    assert due_day([ended(day, "deployed") for day in range(100)], is_stale=True) == 100


@pytest.mark.parametrize(
    ("attempts", "hours"),
    [({"ended": ended(5, "waiting")}, 1), ({"ended": ended(5, "failed"), "failures": 1}, 6), ({}, 6)],
    ids=["too early", "failed", "cut off"],
)
def test_a_round_that_trained_nothing_is_tried_again(attempts, hours):
    assert due_day([], started=BEGAN + 5 * DAY, **attempts) == pytest.approx(5 + hours / 24)


def test_an_edit_of_the_config_brings_one_round_forward():
    rounds = [ended(day, "deployed") for day in range(10)]
    assert due_day(rounds, edited=12) == pytest.approx(12 + 1 / 24)
    assert due_day(rounds, edited=12, started=BEGAN + 13 * DAY, ended=ended(13, "waiting")) == 9 + 28


def test_what_a_clock_stored_while_it_was_years_ahead_holds_nothing_up():
    assert due_day([ended(5000, "kept")], edited=5000, started=BEGAN + 5000 * DAY, today=2) == 1
