import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_runtime.data.validity import error_codes
from edge_runtime.errors import KithError
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.stream.stream import Stream
from edge_runtime.times import MINUTE
from tests.training.history.reading import long, noted, rows, sensors, site, stamp, values, wide
from training.history.read import read_history

RNG = np.random.default_rng(0)
AT_RANDOM = RNG.exponential(300, 400).cumsum().round(3)
RISING = np.linspace(20, 30, 400).round(3)
NOISE = RNG.normal(20, 1, 400).round(3)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("fan_speed", RNG.integers(0, 4, 400), "measurement"),
        ("thermometer", RISING, "measurement"),
        ("idle", [0] * 400, "measurement"),
        ("total_power", np.tile([0, 2000, 2010, 0], 100), "measurement"),
        ("energy", RISING, "counter"),
        ("rain [L]", np.arange(400) % 100, "counter"),
        ("occupied", RNG.integers(0, 2, 400), "state"),
        ("running", ["ON"] * 400, "state"),
        ("door", ["open", "closed"] * 199 + ["opne", "unavailable"], "state"),
        ("mode", ["heat", "off"] * 200, "category"),
        ("gear", ["1st", "2nd"] * 200, "category"),
        ("flow", ["Bad Input"] * 399 + [1.5], "measurement"),
    ],
)
def test_kinds_and_their_look_alikes(read, name, cells, kind):
    assert sensors(read(wide(**{name: cells})))[name].kind == kind


def test_a_sensor_that_only_ever_says_on_is_an_event(read):
    assert sensors(read(long(AT_RANDOM, ["ON"] * 400)))["a"].kind == "event"


def test_categories_ignore_case_and_free_text_is_left_out(read):
    loaded = read(wide(mode=["Eco", "eco", "eco", "boost"] * 30, song=[f"track {n}" for n in range(120)]))
    assert [(sensor.name, sensor.categories) for sensor in loaded.history.sensors] == [("mode", ("boost", "eco"))]
    assert noted(loaded, "'song': left out as free text")


def test_a_jittery_lossy_sensor_is_periodic_and_outlasts_its_everyday_gaps(read):
    rng = np.random.default_rng(1)
    seconds = (np.arange(2000) * 300 + rng.normal(0, 4, 2000))[rng.random(2000) > 0.3][:400]
    loaded = read(long(seconds, NOISE))
    sensor = sensors(loaded)["a"]
    assert (sensor.period, loaded.step) == (300, 300)
    assert np.diff(seconds).max() < sensor.max_age < 15 * 300


def test_one_long_outage_does_not_stretch_max_age(read):
    seconds = np.arange(400) * 60 + (np.arange(400) > 200) * 86400
    assert sensors(read(long(seconds, NOISE)))["a"].max_age == 210


def test_sensors_that_report_on_change_never_go_silent(read):
    polled = np.flatnonzero(np.random.default_rng(2).random(1000) < 0.7)[:400] * 60
    steps = 20 + 0.1 * np.random.default_rng(3).choice([-1, 1], 400).cumsum()
    for text in (long(AT_RANDOM, NOISE), long(polled, steps.round(1)), long(range(400), ["ON", "OFF"] * 200)):
        sensor = sensors(read(text))["a"]
        assert (sensor.period, sensor.max_age) == (None, None)


def test_an_event_home_steps_by_the_minute_despite_a_slow_thermometer(read):
    files = [long(AT_RANDOM, ["ON", "OFF"] * 200, name) for name in "ab"] + [long(np.arange(400) * 900, NOISE, "c")]
    assert read(files).step == 60
    assert read(files, "site.step=5m").step == 300


def test_an_empty_cell_is_missing_only_where_a_report_was_due(read):
    slow = [7.5 if row % 5 == 0 and row != 50 else "" for row in range(100)]
    fast = [*NOISE[:3], "", *NOISE[4:100]]
    door = ["on" if row == 4 else "off" if row == 9 else "" for row in range(100)]
    loaded = read(wide(door=door, fast=fast, slow=slow))
    assert values(loaded, "door") == [1, 0]
    missing = [(time, name) for time, name, value in rows(loaded) if value is None]
    assert missing == [(stamp(180), "fast"), (stamp(53 * 60), "slow"), (stamp(54 * 60), "slow")]


def test_usual_weighs_values_by_how_long_they_held(read):
    assert sensors(read(long([0, 1, 2, 3, 9000], [90, 91, 92, 5, 5]), "sensors.a.max_age=0"))["a"].usual == (5, 5, 5)


def test_settings_override_rename_ignore_and_add(read):
    loaded = read(
        [wide(OLD=[1, 2, 3], skip=[1, 2, 3]), long([500], [2], "fan")],
        'sensors.fan={history_name="old", kind="category", max_age=0, place="attic"}',
        "sensors.skip.ignore=true",
        'sensors."shed/heat"={period="1m", high=30, source={topic="shed/t"}}',
    )
    fan, heat = loaded.history.sensors
    assert (fan.name, fan.categories, fan.max_age, fan.place) == ("fan", ("1", "2", "3"), None, "attic")
    assert values(loaded) == ["1", "2", "3", "2"]
    assert (heat.place, heat.quantity, heat.max_age, heat.high, heat.source.topic) == (
        "shed",
        "heat",
        210,
        30,
        "shed/t",
    )


def test_no_files_give_the_configured_sensors():
    loaded = read_history([], site("sensors.b.kind=state", "sensors.a.period=10"))
    assert (list(sensors(loaded)), len(loaded.history.readings), loaded.step) == (["a", "b"], 0, 10)


def test_overlapping_files_count_once_but_a_quick_pulse_stays(read):
    text = long([0, 5, 5, 5, 5, 9], ["off", "on", "off", "on", "on", "off"])
    loaded = read([text, text])
    assert values(loaded) == [0, 1, 0, 1, 0]
    assert noted(loaded, "dropped 7 repeated readings")


def test_a_bundles_sensors_rule(read):
    known = read(wide(mode=["boost", "eco", "off"], level=[1.5, 2.5, 3.5])).history.sensors
    loaded = read(wide(MODE=["off", "new"], extra=[1, 2]), known=known)
    assert loaded.history.sensors == known
    assert values(loaded) == ["off", None]
    assert noted(loaded, "'extra': left out") and noted(loaded, "'level': not in the history")
    with pytest.raises(KithError, match=r"'extra'.*not the bundle's"):
        read(wide(extra=[1]), known=known)


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.integers(1, 39))
def test_a_prefix_of_a_file_reads_as_a_prefix_of_its_readings(read, seed, count):
    rng = np.random.default_rng(seed)
    choices = {"a": ["", 0, 1, 2.5, 7], "b": ["", "", "", "on", "off"], "c": ["", "eco", "off"], "d": ["1 kW", "5 W"]}
    text = wide(**{name: rng.choice(cells, 40) for name, cells in choices.items()})
    whole = read(text)
    part = read("\n".join(text.splitlines()[: count + 1]), known=whole.history.sensors)
    assert rows(part) == [row for row in rows(whole) if row[0] < stamp(60 * count)]


def test_excluded_times_are_missing_in_training_only(read):
    files = [wide(pump=NOISE[:10], other=NOISE[:10]), long([0, 200], ["off", "on"], "pump/door")]
    spans = [f'{{start={stamp(a)}, end="{stamp(b)}", sensors=["pump*"]}}' for a, b in ((120, 240), (180, 300))]
    setting = f"history.exclude=[{', '.join(spans)}]"
    steps = all_steps(read(files, setting, for_training=True).history, MINUTE)
    assert [np.flatnonzero(np.isnan(column)).tolist() for column in steps.value.T] == [[], [2, 3, 4], [2, 3, 4]]
    assert steps.value[5, 2] == 1 and steps.changes[5, 2] == 0
    assert rows(read(files, setting)) == rows(read(files))
    with pytest.raises(KithError, match=r"history\.exclude\[0\]: no sensor matches"):
        read(files, setting.replace("pump*", "fan"), for_training=True)


def test_any_number_but_zero_turns_a_declared_state_on(read):
    assert values(read(wide(relay=[0, 255, "", -1]), "sensors.relay.kind=state")) == [0, 1, None, 1]


METER = 6000 + 0.3 * np.arange(400)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (METER - 0.37 * (np.arange(400) >= 200), "counter"),
        (np.where(np.arange(400) == 200, 3000, METER), "counter"),
        (np.where(np.arange(400) == 200, 9000, METER), "counter"),
        (METER - 4000 * (np.arange(400) >= 200), "counter"),
        ([6000, 6001, 6002, 6001.9, 6003, 6004, 6005], "counter"),
        (50 + np.arange(400) % 50, "measurement"),
        (50 + 10 * np.sin(np.arange(400) / 20), "measurement"),
    ],
)
def test_a_meter_that_dips_is_a_counter_and_a_store_that_empties_is_not(read, cells, kind):
    assert sensors(read(wide(energy=cells)))["energy"].kind == kind


@pytest.mark.parametrize(("code", "level"), [(-200, 700), (-200, -2), (-100, 5), (999, 100), (99.9, 5), (-7999, 3)])
def test_a_logger_s_own_code_is_learned_and_only_convert_masks_it(read, code, level):
    text = wide(a=[code if number % 4 else level * (1 + number % 7 / 3) for number in range(40)])
    masked, raw = read(text, mask_codes=True), read(text)
    assert (values(masked).count(None), values(raw).count(code)) == (30, 30)
    assert code in error_codes(sensors(raw)["a"])
    assert noted(masked, f"took {code} for an error code")


@pytest.mark.parametrize("cells", [[80, 85.5, 90, 99.9, 99.9], [-100, -100, -40, 30, 90], [-300, 0, -300, 0, 0]])
def test_a_round_number_among_its_like_is_a_reading(read, cells):
    assert values(read(wide(a=cells), mask_codes=True)) == cells


def test_a_file_of_changes_shows_no_silence_of_a_sensor_whose_device_repeats_it(read):
    rows = ["binary_sensor.door,off,2026-03-01T00:00:01Z", "binary_sensor.door,on,2026-03-09T00:00:01Z"]
    settings = 'sensors."binary_sensor.door"={max_age = "25h", source = {topic = "door", field = "contact"}}'
    history = read("\n".join(["entity_id,state,last_changed", *rows]), settings, for_training=True).history
    batch = Stream(history.sensors).feed(history.readings)
    assert not np.isnan(batch.readings.value).any()
    assert batch.readings.value[batch.is_event].tolist()[-1:] == [1] and batch.is_event.sum() <= 2
