"""What the gateway learns from its own errors, with a real bundle."""

import msgspec
import numpy as np
import pytest

from edge_runtime.engine.engine import Engine
from tests.training.tasks.forecast.plant import HORIZON, NAMES, instant, paths, readings_of

DOWNSTREAM = NAMES.index("downstream")


@pytest.fixture(scope="module")
def changed(bundle, plant):
    """The pipe is cut: `downstream` no longer repeats `upstream`, but wanders by itself. Also the engine that ran."""
    table = plant[:1500].copy()
    table[:, DOWNSTREAM] = np.random.default_rng(1).normal(0, 0.1, len(table)).cumsum()
    engine = Engine(bundle)
    engine.tasks["forecast"].sampled = True
    results = engine.feed(readings_of(table)).results
    rows = np.array([(result.time.timestamp() * 1e6 - instant(0)) // 600e6 for result in results], int)
    scored = rows < len(table) - HORIZON
    future = table[rows[scored, None] + np.arange(HORIZON + 1), DOWNSTREAM]
    return [result for result, kept in zip(results, scored, strict=True) if kept], future, table, engine


def test_a_forecast_that_has_gone_wrong_gives_way_to_one_that_has_not(changed):
    results, future, _, _ = changed
    error = np.abs(paths(results, "downstream") - future[:, 1:]).mean(1)
    last_error = np.abs(future[:, :1] - future[:, 1:]).mean(1)
    assert error[5:12].mean() > 2 * last_error.mean()
    assert error[100:].mean() < 1.1 * last_error[100:].mean()


def test_intervals_become_honest_again(changed):
    results, future, _, _ = changed
    inside = (paths(results, "downstream", "low") <= future[:, 1:]) & (
        future[:, 1:] <= paths(results, "downstream", "high")
    )
    assert inside[5:12].mean() < 0.6
    assert 0.84 < inside[100:].mean() < 0.96


def test_what_was_learned_survives_a_restart_but_not_a_new_training(bundle, changed):
    *_, table, engine = changed
    state = engine.save_state()

    def warmed(bundle, state):
        restarted = Engine(bundle)
        assert restarted.restore_state(state) == []
        restarted.feed(readings_of(table), wanted_from=instant(len(table) - 1))
        return restarted.finish().results[-1].high["downstream"]

    engine.tasks["forecast"].sampled = False
    assert warmed(bundle, state) == pytest.approx(engine.finish().results[-1].high["downstream"], abs=2e-3)
    assert warmed(bundle, state) != pytest.approx(warmed(bundle, {}), abs=0.05)
    other_training = {"forecast": msgspec.structs.replace(state["forecast"], site=[0, 1])}
    assert warmed(bundle, other_training) == warmed(bundle, {})
