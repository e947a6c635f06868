import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.tasks.forecast.spec import Spec
from tests.training.tasks.forecast.plant import SENSORS, forecasts, trained
from training.config.site import Site
from training.tasks.forecast.plan import days_and_weeks
from training.tasks.forecast.settings import Settings


def settings(*overrides):
    return Site.load(overrides=overrides).task("forecast", Settings)


@pytest.mark.parametrize(("given", "steps"), [("12", 12), ('"12"', 12), ("40m", 8), ("1h 1m", 13), ("90s", 1)])
def test_the_horizon_is_steps_or_a_duration(given, steps):
    assert settings(f"forecast.horizon={given}").horizon_steps(300, 10) == steps


@pytest.mark.parametrize("given", ["0", "-3", "1.5", '"1.5"', "soon", "0m", "30d"])
def test_a_horizon_that_makes_no_sense_is_refused(given):
    with pytest.raises(KithError, match="horizon"):
        settings(f"forecast.horizon={given}").horizon_steps(300, 10)


@pytest.mark.parametrize(
    ("step", "sensors", "views"), [(600, 10, (6, 4)), (60, 100, (6, 1)), (1, 100, (0, 0)), (60, 1000, (1, 0))]
)
def test_views_need_room_on_the_gateway(step, sensors, views):
    assert days_and_weeks(Settings(), Settings().horizon_steps(step, sensors), step, sensors) == views


def test_an_edge_list_gives_the_neighbours_strongest_first_and_both_ways(plant, tmp_path):
    (edges := tmp_path / "edges.csv").write_text("source,target,weight\nroom,twin,0.2\nfreezer,room,0.9\n")
    neighbours = trained(plant[:200], edges=str(edges), steps=1).manifest.tasks["forecast"].neighbours
    assert {name: linked for name, linked in neighbours.items() if linked} == {
        "room": ["freezer", "twin"],
        "twin": ["room"],
        "freezer": ["room"],
    }


@pytest.mark.parametrize(
    ("rows", "problem"),
    [("room,cellar,1", "no sensor 'cellar'"), ("room,twin,-1", "negative"), ("room,twin,0", "no sens")],
)
def test_a_faulty_edge_list_is_refused(plant, tmp_path, rows, problem):
    (edges := tmp_path / "edges.csv").write_text(f"source,target,weight\n{rows}\n")
    with pytest.raises(KithError, match=f"edges.csv: .*{problem}"):
        trained(plant[:200], edges=str(edges))


def test_plain_st_gat_can_be_chosen(plant):
    bundle = trained(plant[:600], method="st-gat", fallback=False, horizon=6, steps=100)
    assert not bundle.spec("forecast", Spec).views
    (freezer,) = (score for score in bundle.manifest.tasks["forecast"].scores if score.unit == "°C")
    assert freezer.value < 0.8 * freezer.baseline


def test_one_sensor_and_one_step_ahead_are_enough(plant):
    bundle = trained(plant[:100, :1], SENSORS[:1], horizon=1, steps=2)
    assert forecasts(bundle, plant[:100, :1], 99)[-1].values == {"room": [pytest.approx(plant[99, 0], abs=0.5)]}


def test_a_short_history_or_one_with_no_measurement_says_what_it_needs(plant):
    with pytest.raises(KithError, match=r"needs 100 steps \(16.7 h\) of history, and has 50"):
        trained(plant[:50])
    with pytest.raises(KithError, match="measures something"):
        trained(plant[:, -1:], (Sensor(name="door", kind="state"),))
