import re

import numpy as np
import pandas as pd
import pytest

from tests.support.commands import kith
from tests.training.tasks.fill.plant import NAMES, TANKS, table

TRUTH = pd.DataFrame(table(900), pd.date_range("2026-01-01 00:03", periods=900, freq="10min", name="time"), NAMES)
HIDDEN = (np.arange(900)[:, None] + 21 * np.arange(7)) % 150 >= 130
SEEN = TRUTH.mask(HIDDEN)


def fill(folder, text, *options, exits=0):
    (folder / "in.csv").write_text(text)
    settings = "--set", "site.timezone=UTC", "--set", "fill.steps=100"
    result = kith("fill", folder / "in.csv", "-o", folder / "out.csv", *settings, *options, exits=exits)
    return result.stderr if exits else (folder / "out.csv").read_text(), result.stderr


def written(folder, name="out.csv"):
    return pd.read_csv(folder / name, index_col="time", parse_dates=True)


def tank_error(table):
    return (table - TRUTH)[TANKS].abs().to_numpy()[HIDDEN[:, :5]].mean()


def hourly(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame(
        columns, pd.date_range("2026-01-01", periods=rows, freq="h", name="time"), dtype=object
    ).to_csv()


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repaired")
    _, said = fill(folder, SEEN.assign(spare=np.nan).to_csv(), "--cells", folder / "cells.csv")
    return folder, said


def test_measured_cells_keep_their_text_and_the_rest_beat_a_straight_line(repaired):
    folder, _ = repaired
    before, after = (pd.read_csv(folder / name, dtype=str) for name in ("in.csv", "out.csv"))
    assert after.where(before.notna()).equals(before)
    assert written(folder)[NAMES].notna().all(axis=None)
    assert tank_error(written(folder)) < 0.2 * tank_error(SEEN.interpolate(limit_direction="both"))


def test_a_column_with_no_data_stays_empty_and_is_named(repaired):
    folder, said = repaired
    assert written(folder)["spare"].isna().all()
    assert "spare" in said


def test_the_printed_errors_are_near_the_true_ones(repaired):
    folder, said = repaired
    printed = np.array(re.findall(r"^  tank\S+ +\d+ +(\S+) +(\S+)", said, re.MULTILINE), float).mean(0)
    true = tank_error(written(folder)), tank_error(SEEN.interpolate(limit_direction="both"))
    np.testing.assert_allclose(printed, true, rtol=0.5)


def test_the_list_of_cells_is_exact_and_its_intervals_hold(repaired):
    cells = written(repaired[0], "cells.csv")
    value, low, high = (
        cells.pivot(columns="sensor", values=side).reindex_like(TRUTH) for side in ("value", "low", "high")
    )
    assert (value.notna().to_numpy() == HIDDEN).all()
    assert value[TANKS].equals(written(repaired[0])[TANKS].where(HIDDEN[:, :5]))
    assert 0.8 < ((low <= TRUTH) & (high >= TRUTH))[TANKS].to_numpy()[HIDDEN[:, :5]].mean() < 0.99


def test_a_long_file_gets_its_skipped_rows_and_stays_long(repaired, tmp_path):
    rows = SEEN.rename_axis(columns="sensor").stack().dropna().rename("value")
    fill(tmp_path, rows.to_csv())
    long = written(tmp_path).pivot(columns="sensor", values="value")
    np.testing.assert_allclose(long[TANKS], written(repaired[0])[TANKS], atol=0.3)


def test_a_lying_neighbour_does_not_drag_the_estimates(tmp_path):
    seen = SEEN.copy()
    seen.iloc[132:148, 2] += 8
    fill(tmp_path, seen.to_csv())
    assert (written(tmp_path) - TRUTH).iloc[132:148, 0].abs().mean() < 0.4
    assert written(tmp_path).iloc[132:148, 2].equals(seen.iloc[132:148, 2])


@pytest.mark.parametrize(("method", "name"), [("cp", "CP"), ("tatd0", "TATD-0"), ("tatd", "TATD")])
def test_the_decompositions_can_be_chosen(tmp_path, method, name):
    _, said = fill(tmp_path, SEEN[TANKS].to_csv(), "--set", f"fill.method={method}", "--set", "fill.rank=1")
    assert f"by {name}," in said
    assert tank_error(written(tmp_path)) < 0.7 * tank_error(SEEN.interpolate(limit_direction="both"))


def test_states_and_categories_are_held(tmp_path):
    fill(tmp_path, hourly(door=[None, "on", None, None, "off", "on"], mode=["eco", "away", None, "boost", None, "eco"]))
    assert written(tmp_path).to_dict("list") == {
        "door": ["on", "on", "on", "on", "off", "on"],
        "mode": ["eco", "away", "away", "boost", "boost", "eco"],
    }


def test_a_counter_rises_when_its_neighbour_says_so_and_holds_across_a_reset(tmp_path):
    power = 1 + 9.0 * (np.random.default_rng(0).random(600) < 0.15).cumsum() % 18
    total = 123_456_789 + power.cumsum()
    total[500:] -= total[500]
    seen = np.where((np.arange(600) % 100 > 80) | (np.arange(600) < 2), np.nan, total)
    fill(tmp_path, hourly(power=power, energy=seen), "--set", "sensors.energy.kind=counter")
    energy = written(tmp_path)["energy"].to_numpy()
    assert np.flatnonzero(np.diff(energy) < 0).tolist() == [499]
    assert set(energy[480:500]) == {total[480]}
    line = pd.Series(seen).interpolate().to_numpy()
    assert np.abs(energy - total)[2:480].mean() < 0.3 * np.abs(line - total)[2:480].mean()


def test_a_gap_within_a_rare_steady_level_gets_that_level_but_one_after_an_error_code_does_not(tmp_path):
    seen = TRUTH[TANKS[:2]].copy()
    seen.iloc[302:309, 0], seen.iloc[600, 0] = 2000, 2000
    seen.iloc[[305, 306, 601, 602], 0] = np.nan
    fill(tmp_path, seen.to_csv())
    out = written(tmp_path).iloc[:, 0]
    assert out.iloc[305:307].tolist() == [2000, 2000]
    assert (out - TRUTH.iloc[:, 0]).iloc[601:603].abs().max() < 1


def test_a_replaced_sensor_is_not_guessed_far_out_of_range_and_the_user_is_told(tmp_path):
    seen = TRUTH[TANKS[:2]].copy()
    seen.iloc[:450, 0] = seen.iloc[450:, 1] = np.nan
    _, said = fill(tmp_path, seen.to_csv(), "--cells", tmp_path / "cells.csv")
    deep = (written(tmp_path) - TRUTH).iloc[600:][TANKS[1]]
    assert deep.abs().mean() < 1.5 * TRUTH[TANKS[1]].std()
    assert written(tmp_path, "cells.csv")["low"].isna().tolist()[-300:] == [True] * 300
    assert f"unknown deep inside the longest gaps of {TANKS[0]!r}, {TANKS[1]!r}" in said


def test_a_tiny_file_gets_straight_lines_and_its_skipped_row(tmp_path):
    text = "time;t\n" + "".join(
        f"2026-01-01 0{h}:00:00;{v}\n" for h, v in [(0, "1,5"), (1, ""), (2, "2,5"), (3, "3"), (5, "4"), (6, "5")]
    )
    out, said = fill(tmp_path, text)
    assert [line.split(";")[1] for line in out.splitlines()] == ["t", "1,5", "2", "2,5", "3", "3,5", "4", "5"]
    assert "not measured" in said


def test_a_sensor_that_reports_on_change_is_filled_only_while_unavailable(tmp_path):
    rows = [("00:00:07", 20), ("00:03:40", 21), ("05:00:00", "unavailable"), ("05:30:00", 22), ("09:11:13", 23)]
    text = "time,sensor,value\n" + "".join(f"2026-01-01 {time},t,{value}\n" for time, value in rows)
    fill(tmp_path, text, "--set", "site.step=10m")
    out = written(tmp_path)["value"]
    assert list(out.index.strftime("%H:%M")) == ["00:00", "00:03", "05:00", "05:10", "05:20", "05:30", "09:11"]
    assert out["2026-01-01 05:00":"2026-01-01 05:30"].between(21, 22).all()


def test_gaps_longer_than_max_gap_stay_open(tmp_path):
    fill(tmp_path, hourly(t=[1, 2, None, 4, 5, 6, None, None, None, 10, 11, 12, 13]), "--set", "fill.max_gap=2h")
    assert written(tmp_path)["t"].isna().to_numpy().nonzero()[0].tolist() == [6, 7, 8]


def test_a_whole_history_comes_back_as_it_was(tmp_path):
    out, said = fill(tmp_path, TRUTH[:100].to_csv())
    assert out == TRUTH[:100].to_csv()
    assert "no gaps" in said


def test_a_stray_year_is_refused_before_it_fills_the_disk(tmp_path):
    times = ["2016-01-01 00:00:00", *pd.date_range("2026-01-01", periods=50, freq="s").astype(str)]
    said, _ = fill(tmp_path, "time,t\n" + "".join(f"{time},{n % 7}\n" for n, time in enumerate(times)), exits=2)
    assert "2016-01-01" in said
    assert "max_gap" in said
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("cells", ["in.csv", "out.csv", "nowhere/cells.csv"])
def test_a_bad_target_is_refused_with_nothing_written(tmp_path, cells):
    fill(tmp_path, hourly(t=[1, None, 3]), "--cells", tmp_path / cells, exits=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_error_codes_are_replaced_and_never_filled_from(tmp_path):
    fill(tmp_path, hourly(temp=[3.1, 3.2, 7999, None, None, 7999, 3.7, -7999, 3.5]))
    assert written(tmp_path)["temp"].tolist() == [3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.6, 3.5]


def test_an_error_code_in_a_gap_that_stays_open_is_emptied(tmp_path):
    fill(tmp_path, hourly(temp=[3.1, 3.2, *[7999] * 4, 3.7, 3.5]), "--set", "fill.max_gap=2h")
    assert written(tmp_path)["temp"].isna().tolist() == [False] * 2 + [True] * 4 + [False] * 2


def test_what_is_excluded_is_filled_again(tmp_path):
    exclude = 'history.exclude=[{start="2026-01-01 02:00", end="2026-01-01 04:00", sensors=["a"]}]'
    fill(tmp_path, hourly(a=[1.5, 2.5, 9.5, 8.5, 5.5, 4.5], b=[2.5, 1.5, 9.5, 8.5, 5.5, 4.5]), "--set", exclude)
    assert written(tmp_path)["a"].tolist() == [1.5, 2.5, 3.5, 4.5, 5.5, 4.5]
    assert written(tmp_path)["b"].tolist() == [2.5, 1.5, 9.5, 8.5, 5.5, 4.5]


@pytest.mark.parametrize(
    ("angles", "between"), [([180, 270, 350, None, 20, 90], 5), ([-20, 90, 170, None, -160, -90], -175)]
)
def test_an_angle_is_filled_the_shorter_way_round(tmp_path, angles, between):
    fill(tmp_path, hourly(wind_direction=angles))
    assert written(tmp_path)["wind_direction"].iloc[3] == between


def test_cells_are_listed_in_the_files_own_times(tmp_path):
    text = "time;a\n13.01.2026 10:00;1,5\n13.01.2026 11:00;\n13.01.2026 12:00;2,5\n13.01.2026 14:00;1,5\n"
    fill(tmp_path, text, "--cells", tmp_path / "cells.csv", "--set", "site.timezone=Europe/Berlin")
    assert pd.read_csv(tmp_path / "cells.csv")["time"].tolist() == ["13.01.2026 11:00", "13.01.2026 13:00"]
