import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import MINUTE, iso
from tests.support.commands import kith
from tests.training.tasks.anomaly.simulated import at, history_of, job_of, plant, run, trained
from training.core.job import NotEnoughData
from training.history.write import write_long
from training.tasks.anomaly.calibration import count_alerts, threshold
from training.tasks.anomaly.groups import expectation_of
from training.tasks.anomaly.sample import take_sample
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.survey import cycles_of, survey

STARTS = 200, 450, 900, 1200
"""Too many for training to find by itself."""


@pytest.mark.parametrize("noise", ["normal", "standard_exponential", "lognormal"])
@pytest.mark.parametrize("allowed", [10, 40])
def test_a_threshold_keeps_its_budget_on_new_time(noise, allowed):
    held_out, new = np.split(3 * np.abs(getattr(np.random.default_rng(0), noise)(size=1_100_000)), [100_000])
    alerts = count_alerts(new.reshape(-1, 10).max(axis=1), threshold(held_out, 10, allowed)) / 10
    assert allowed / 2 < alerts < allowed * 2


def test_a_tail_estimate_keeps_a_budget_that_the_held_out_time_cannot_show():
    scores = np.abs(np.random.default_rng(0).normal(size=2_002_000))
    estimate = threshold(scores[:2000], 10, allowed=0.01)
    assert estimate > scores[:2000].max() and 1 <= (scores[2000:] >= estimate).sum() <= 30  # 10 are allowed


@given(st.integers(8, 300), st.integers(0, 9))
def test_the_cycle_comes_from_the_data(period, seed):
    noise = np.random.default_rng(seed).normal(0, 0.5, 3000)
    assert cycles_of(np.sin(2 * np.pi * np.arange(3000) / period) + noise) == [pytest.approx(period, rel=0.05)]
    assert cycles_of(noise) == []


def test_a_week_is_found_above_its_days():
    hours = np.arange(24 * 70)
    assert cycles_of(1.0 * (hours % 24 // 8 == 1) * (hours // 24 % 7 < 5)) == [24, 168]


def test_a_larger_budget_lowers_the_threshold_and_a_long_history_says_that_it_shows_it():
    step = 10 * MINUTE
    history = history_of({"room": np.random.default_rng(0).standard_t(3, 14_000)}, step=step)
    earlier, later = history.between(0, at(6000, step)), history.between(at(6000, step), history.end)
    strict, loose = (trained(earlier, step=step, budget=budget) for budget in (0.1, 8))
    assert "too short to show a false-alarm budget of 0.08" in strict.manifest.tasks["anomaly"].notes[0]
    assert "meets a false-alarm budget of 6.4 a week" in loose.manifest.tasks["anomaly"].notes[0]
    assert len(run(strict, later).alerts) < len(run(loose, later).alerts) <= 8 * 8


def test_a_sample_of_a_long_history_has_the_features_of_the_whole(monkeypatch):
    job = job_of(history_of(plant(8000)), accept_after=0, ignore=["pump/*"])
    fitted = expectation_of(job)
    spec = survey(job, fitted, job.site.task("anomaly", Settings)).spec
    whole = take_sample(fitted, spec, 300)
    monkeypatch.setattr("training.tasks.anomaly.sample._MOST_FLOATS", 2**18)
    some = take_sample(fitted, spec, 300)
    assert len(some) < len(whole) / 4 and some.row[-1] > 7500
    np.testing.assert_allclose(some.features, whole.features[whole.row.searchsorted(some.row)], atol=1e-3)


def test_sensors_that_are_constant_rare_or_never_heard_do_not_stop_training():
    columns = plant(400) | {"constant": np.zeros(400), "never": np.full(400, np.nan), "late": np.full(400, np.nan)}
    columns["late"][280:] = np.arange(120) % 3
    bundle = trained(history_of(columns))
    assert bundle.manifest.tasks["anomaly"].notes[-1].endswith("readings: never")
    assert not run(bundle, history_of(columns)).alerts


def test_too_short_a_history_is_refused():
    with pytest.raises(NotEnoughData, match="100 steps of 10 s"):
        trained(history_of(plant(60)))


def test_three_hundred_sensors_and_the_alert_names_the_one():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 5)) @ rng.normal(size=(5, 300)) + rng.normal(0, 0.3, (600, 300))
    table[550:, 123] += 12
    history = history_of({f"s{number}": column for number, column in enumerate(table.T)})
    (past,) = run(trained(history.between(0, at(399))), history.between(at(400), history.end)).alerts
    assert (past.opened, past.alert.sensors[0]) == (at(550), "s123")


def test_an_excluded_fault_is_not_learned_as_normal(tmp_path):
    def with_faults(seed, *starts):
        columns = {"tank/temperature": plant(1500, seed)["tank/temperature"]}
        for start in starts:
            columns["tank/temperature"][start : start + 50] += 3
        write_long(path := tmp_path / f"{seed}.csv", history_of(columns))
        return path

    earlier, later, bundle = with_faults(0, *STARTS), with_faults(1, 700), tmp_path / "site.kith"
    exclude = ", ".join(f'{{start = "{iso(at(row))}", end = "{iso(at(row + 50))}"}}' for row in STARTS)
    alarms = []
    for options in ([], ["--set", f"history.exclude=[{exclude}]"]):
        said = kith("train", earlier, "--task", "anomaly", *options, "-o", bundle).stderr
        alarms.append(
            sum(json.loads(line).get("alarm") is True for line in kith("replay", bundle, later).stdout.splitlines())
        )
    assert alarms[0] == 0 and alarms[1] >= 50
    assert "a tail estimate set the threshold" in said
    assert Bundle.read(bundle).manifest.tasks["anomaly"].scores[0].baseline_name == "fixed limits"
