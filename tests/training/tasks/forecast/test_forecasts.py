import numpy as np
import pytest

from edge_runtime.bundle.graph import Graph
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.forecast.spec import LONGEST_SILENCE, Spec
from tests.training.tasks.forecast.plant import (
    DAYS_TRAINED,
    HORIZON,
    NAMES,
    STEP,
    STEPS_A_DAY,
    forecasts,
    future,
    instant,
    paths,
    readings_of,
)

LATER = DAYS_TRAINED * STEPS_A_DAY
MOVING = NAMES[:5]


@pytest.fixture(scope="module")
def later(bundle, plant):
    return forecasts(bundle, plant, LATER)[:-HORIZON]


def covered(results, truth, name):
    return (paths(results, name, "low") <= truth) & (truth <= paths(results, name, "high"))


@pytest.mark.parametrize("name", ["room", "freezer"])
def test_what_can_be_foreseen_has_far_less_error_than_the_last_value(later, plant, name):
    truth, last = future(plant, name, LATER), plant[LATER:-HORIZON, NAMES.index(name), None]
    assert np.abs(paths(later, name) - truth).mean() < 0.6 * np.abs(last - truth).mean()


def test_a_dead_time_between_two_sensors_is_found_exactly(later, plant, bundle):
    assert np.abs(paths(later, "downstream") - future(plant, "downstream", LATER)).mean() < 0.06
    assert any("linear model" in note and "downstream" in note for note in bundle.manifest.tasks["forecast"].notes)


def test_a_neighbours_glitch_does_not_pass_through_the_linear_model(bundle, plant):
    glitched = plant.copy()
    glitched[-2, NAMES.index("twin")] = -127
    path = forecasts(bundle, glitched, len(plant) - 1)[-1].values["downstream"]
    assert np.abs(path).max() < np.abs(plant[:, NAMES.index("downstream")]).max()


def test_intervals_cover_about_nine_readings_in_ten_on_later_time(later, plant):
    assert 0.85 < np.mean([covered(later, future(plant, name, LATER), name) for name in MOVING]) < 0.95


def test_a_failing_freezer_is_not_forecast_to_cool_again(bundle, plant):
    failing, freezer = plant.copy(), NAMES.index("freezer")
    failing[-40:, freezer] = failing[-41, freezer] + 0.25 * np.arange(1, 41)
    since = len(plant) - 24
    results, truth = forecasts(bundle, failing, since)[:-HORIZON], future(failing, "freezer", since)
    assert (paths(results, "freezer")[:, -1] > failing[since:-HORIZON, freezer]).all()
    assert covered(results, truth, "freezer").mean() > 0.85


def test_a_sensor_that_training_cannot_improve_gets_its_last_value_and_a_note(bundle, plant):
    moved = plant.copy()
    moved[-1, NAMES.index("constant")] = 9.25
    assert forecasts(bundle, moved, len(moved) - 1)[-1].values["constant"] == [9.25] * HORIZON
    (note,) = (note for note in bundle.manifest.tasks["forecast"].notes if "last value" in note)
    assert "constant" in note and "freezer" not in note


def test_only_measurements_that_were_heard_get_a_forecast_but_a_door_informs_them(later, bundle):
    entry = bundle.manifest.tasks["forecast"]
    assert set(later[0].values) == {*MOVING, "constant"}
    assert "door" in entry.neighbours["room"]
    assert entry.notes[-1] == "Forecast from their own past alone, for lack of readings to train on: unheard."


def test_a_silent_sensor_is_forecast_from_its_neighbours_with_honest_intervals(bundle, plant):
    holed, twin = plant.copy(), NAMES.index("twin")
    silent = (np.arange(len(plant)) >= LATER) & (np.arange(len(plant)) % 48 > 10)
    holed[silent, twin] = np.nan
    held = plant[np.maximum.accumulate(np.where(silent, 0, np.arange(len(plant)))), twin]
    results, truth, rows = (
        forecasts(bundle, holed, LATER)[:-HORIZON],
        future(plant, "twin", LATER),
        slice(LATER, -HORIZON),
    )
    error, held_error = (
        np.abs(each - truth)[silent[rows]].mean() for each in (paths(results, "twin"), held[rows, None])
    )
    assert error < 0.65 * held_error
    assert covered(results, truth, "twin")[silent[rows]].mean() > 0.8


def test_forecasts_end_after_a_long_silence_and_return_with_the_sensor(bundle, plant):
    holed = plant.copy()
    holed[LATER:-1, NAMES.index("twin")] = np.nan
    given = ["twin" in result.values for result in forecasts(bundle, holed, LATER)]
    assert given == [True] * LONGEST_SILENCE + [False] * (len(given) - LONGEST_SILENCE - 1) + [True]


def test_a_distrusted_sensor_informs_nobody_but_keeps_its_own_forecast(bundle, plant):
    lying, last = plant.copy(), len(plant) - 1
    lying[-20:, NAMES.index("upstream")] += np.linspace(0, 30, 20)
    honest, spoiled = (forecasts(bundle, table, last)[-1].values for table in (plant, lying))
    assert honest["downstream"] != pytest.approx(spoiled["downstream"], abs=0.1)
    honest, spoiled = (forecasts(bundle, table, last, distrusted=["upstream"])[-1].values for table in (plant, lying))
    assert spoiled.pop("upstream")[0] > honest.pop("upstream")[0] + 10
    assert spoiled == honest


def test_an_engine_warmed_for_the_lookback_agrees_with_one_that_never_stopped(bundle, plant):
    assert len(bundle.spec("forecast", Spec).views) == 7
    plant, last = plant.copy(), len(plant) - 1
    plant[-9:-3, NAMES.index("room")] = np.nan
    never_stopped, warmed, cold = (
        paths(forecasts(bundle, plant, last, first), "room")
        for first in (0, last - int(bundle.lookback / STEP), last - STEPS_A_DAY + 10)
    )
    assert warmed == pytest.approx(never_stopped, abs=1e-3)
    assert cold != pytest.approx(never_stopped, abs=1e-3)
    assert cold == pytest.approx(never_stopped, abs=0.5)


def test_warming_runs_no_graph(bundle, plant, monkeypatch):
    engine = Engine(bundle)
    monkeypatch.delattr(Graph, "run")
    assert not engine.feed(readings_of(plant), wanted_from=instant(len(plant))).results
