import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.commands import kith
from tests.training.tasks.fill.plant import wander

ROWS = 2500
TIMES = pd.date_range("2026-01-01", periods=ROWS, freq="15min", name="time")
FAULTS = {
    "spike": ("a", slice(300, 302)),
    "stuck": ("b", slice(601, 700)),
    "bias": ("c", slice(1000, 1100)),
    "drift": ("a", slice(1400, 1460)),
    "code": ("b", slice(1800, 1803)),
    "gap": ("c", slice(2000, 2010)),
}
HOSTILE = "=cmd|<img src=x onerror=alert(1)>"


def clean(folder, text, *options, output="out.csv", exits=0):
    (folder / "in.csv").write_text(text)
    settings = "--set", "site.timezone=Europe/Berlin", "--set", "fill.method=linear"
    return kith("clean", folder / "in.csv", "-o", folder / output, *settings, *options, exits=exits).stderr


def written(folder, column):
    table = pd.read_csv(folder / "out.csv", parse_dates=["time"])
    return table.pivot(index="time", columns="sensor", values=column)


def hourly(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame(columns, pd.date_range("2026-01-01", periods=rows, freq="h", name="time")).to_csv()


def calm(rows, seed=0):
    return (20 + 0.1 * wander(np.random.default_rng(seed), rows, 0.9)).round(2)


@pytest.fixture(scope="module")
def cleaned(tmp_path_factory):
    """Three thermometers that share a day and the weather, and a cold front that they all feel."""
    folder = tmp_path_factory.mktemp("cleaned")
    rng = np.random.default_rng(0)
    shared = np.sin(np.arange(ROWS) * 2 * np.pi / 96) + 0.05 * wander(rng, ROWS, 0.99)
    shared[2200:2300] -= 1.5
    truth = pd.DataFrame(20 + shared[:, None] + rng.normal(0, 0.02, (ROWS, 3)), TIMES, list("abc")).round(3)
    raw = truth.copy()
    raw.iloc[300:302, 0] += 3
    raw.iloc[601:700, 1] = raw.iloc[600, 1]
    raw.iloc[1000:1100, 2] += 2
    raw.iloc[1400:1460, 0] += np.linspace(0, 3, 60).round(3)
    raw.iloc[1800:1803, 1] = [7999, -9999, 7999]
    raw.iloc[2000:2010, 2] = np.nan
    options = "--set", "faults.steps=40", "--set", "fill.method=blend", "--set", "fill.steps=50"
    said = clean(folder, raw.to_csv(), *options, "--same-layout", folder / "same.csv", "--report", folder / "r.html")
    return folder, truth, raw, said


@pytest.mark.parametrize("kind", FAULTS)
def test_each_kind_of_fault_is_flagged_and_replaced(cleaned, kind):
    folder, truth, _, _ = cleaned
    sensor, rows = FAULTS[kind]
    assert (written(folder, "flag")[sensor].iloc[rows] == kind).mean() > 0.8
    assert (written(folder, "value") - truth)[sensor].iloc[rows].abs().mean(skipna=False) < 0.15


def test_raw_values_are_kept_and_good_readings_and_a_shared_change_are_left_alone(cleaned):
    folder, _, raw, said = cleaned
    np.testing.assert_array_equal(written(folder, "raw"), raw)
    good = written(folder, "flag").isna()
    assert written(folder, "value")[good].equals(written(folder, "raw")[good])
    injected = sum(rows.stop - rows.start for _, rows in FAULTS.values())
    assert (~good).sum(axis=None) < injected + 15
    assert good.iloc[2150:].all(axis=None)
    assert f"Flagged {(~good).sum(axis=None) - 10} of 7,490 readings" in said


def test_the_inputs_own_layout_has_the_same_values(cleaned):
    same = pd.read_csv(cleaned[0] / "same.csv", index_col="time", parse_dates=True)
    np.testing.assert_array_equal(same, written(cleaned[0], "value"))


def test_the_report_has_a_picture_of_each_stretch(cleaned):
    page = (cleaned[0] / "r.html").read_text("utf-8")
    words = re.findall(r'class="pill warning">(.*?)<', page)
    assert words == ["spike", "stuck", "bias", "drift", "code"]
    close_ups = json.loads(re.search(r'id="figures">(.*?)</script>', page)[1])["closeUps"]
    assert [figure["name"] for (figure,) in close_ups] == [FAULTS[word][0] for word in words]
    raw, replaced = close_ups[0][0]["data"]
    assert max(raw["y"]) > max(replaced["y"]) + 2


def test_a_short_file_loses_its_codes_and_impossible_values_and_the_user_is_told_what_was_not_judged(tmp_path):
    said = clean(tmp_path, hourly(ph=[7.1, 7.2, 7.3, 77.3, 7.5, -9999, *[7.7, 7.6] * 4]))
    assert (tmp_path / "out.csv").read_text().splitlines()[3:7] == [
        "2026-01-01 02:00:00,ph,7.3,7.3,",
        "2026-01-01 03:00:00,ph,77.3,7.4,range",
        "2026-01-01 04:00:00,ph,7.5,7.5,",
        "2026-01-01 05:00:00,ph,-9999,7.6,code",
    ]
    assert "Not searched for spikes" in said


@pytest.mark.parametrize("columns", [("a", "a_qual", {}), ("value", "quality", {"sensor": ["a"] * 4})])
def test_a_value_that_the_file_marks_as_bad_is_replaced_and_its_raw_value_kept(tmp_path, columns):
    value, quality, others = columns
    clean(tmp_path, hourly(**others, **{value: [1.5, 9.5, 2.5, 1.5], quality: ["good", "bad", "good", "good"]}))
    assert pd.read_csv(tmp_path / "out.csv").iloc[1].tolist()[1:] == ["a", 9.5, 2, "marked"]


def test_a_habit_an_event_that_fades_and_a_set_point_are_no_spikes(tmp_path):
    kettle, shower, glitching = calm(300, 1), calm(300, 2), calm(300, 3)
    kettle[7::24] += 2000
    shower[100:130] += (5 * 0.8 ** np.arange(30)).round(2)
    glitching[200] += 5
    set_point = np.full(300, 21.5)
    set_point[50:53] = 16.5
    clean(tmp_path, hourly(kettle=kettle, shower=shower, glitching=glitching, set_point=set_point))
    assert written(tmp_path, "flag").count().to_dict() == {"glitching": 1, "kettle": 0, "set_point": 0, "shower": 0}


def test_a_jump_that_lasts_is_kept_and_told(tmp_path):
    said = clean(tmp_path, hourly(level=calm(300) + 10 * (np.arange(300) >= 150)))
    assert written(tmp_path, "flag").count().item() == 0
    assert "level jumped by +" in said


def test_what_is_excluded_is_flagged_and_other_sensors_can_be_left_out(tmp_path):
    exclude = 'history.exclude=[{start="2026-01-01 01:00", end="2026-01-01 02:00"}]'
    clean(tmp_path, hourly(a=[1.5, 9.5, 2.5, 1.5], b=[1.5, 7999, 2.5, 1.5]), "--set", exclude, "--sensor", "a*")
    assert pd.read_csv(tmp_path / "out.csv").iloc[1].tolist()[1:] == ["a", 9.5, 2, "excluded"]
    assert list(written(tmp_path, "flag")) == ["a"]


def test_a_name_is_no_formula_in_a_csv_and_is_itself_in_parquet(tmp_path):
    text = hourly(**{HOSTILE: [1.5, -2.5, 0.5], "mode": ["=a", "=b", "=a"]})
    clean(tmp_path, text)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["sensor"][0] == f"'{HOSTILE}"
    assert table["category"][1] == "'=a"
    assert table["raw"][2] == -2.5
    for _ in range(2):  # it may replace its own output
        clean(tmp_path, text, output="out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["sensor"][0] == HOSTILE


@pytest.mark.parametrize("output", ["in.csv", "mine.csv", "mine.parquet", "out.xlsx", "same.csv"])
def test_a_bad_target_is_refused_with_nothing_written(tmp_path, output):
    mine = pl.DataFrame({"time": [1], "sensor": ["a"], "value": [2]})
    mine.write_csv(tmp_path / "mine.csv")
    mine.write_parquet(tmp_path / "mine.parquet")
    assert output in clean(tmp_path, hourly(a=[1, 2]), "--same-layout", tmp_path / "same.csv", output=output, exits=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "mine.csv", "mine.parquet"]
