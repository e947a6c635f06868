"""Two series never become one sensor in silence."""

import pytest

from edge_runtime.errors import KithError
from tests.training.history.reading import clocks, lines, noted, sensors, site, values
from training.history.read import read_history

SPLIT = {
    "a text, at the same times": ("time,where,t", lambda t, n: f"{t},a,4.{n}\n{t},b,60.{n}", "a/t", "b/t"),
    "a text, in turns": ("time,where,t", lambda t, n: f"{t},{'ab'[n % 2]},{(4, 60)[n % 2]}.{n}", "a/t", "b/t"),
    "a number": ("time,phase,t", lambda t, n: f"{t},1,4.{n}\n{t},2,60.{n}", "1/t", "2/t"),
    "a serial number": ("time,SerialNo,t", lambda t, n: f"{t},{7 + n // 5},{(4, 60)[n // 5]}.{n}", "7/t", "8/t"),
    "a long table": ("time,tag,line,value", lambda t, n: f"{t},t,a,4.{n}\n{t},t,b,60.{n}", "a/t", "b/t"),
    "units, at other times": (
        "time,t,unit",
        lambda t, n: f"{t},4.{n},m³" if n < 5 else f"{t},60.{n},kWh",
        "t [m³]",
        "t [kWh]",
    ),
    "times after them": ("a,time,b,time", lambda t, n: f"4.{n},{t},60.{n},{t.replace(second=7)}", "a", "b"),
    "times of their own": ("time,a,time,b", lambda t, n: f"{t},4.{n},{t.replace(second=7)},60.{n}", "a", "b"),
}


@pytest.mark.parametrize("by", SPLIT)
def test_rows_are_split_by_what_differs(read, by):
    header, row, low, high = SPLIT[by]
    loaded = read(lines(header, row))
    assert set(sensors(loaded)) == {low, high}
    assert len(values(loaded, low)) == len(values(loaded, high))
    assert max(values(loaded, low)) < 5 and min(values(loaded, high)) >= 60


def test_two_columns_may_be_needed(read):
    text = lines(
        "time,floor,side,t", lambda t, n: "\n".join(f"{t},{a},{b},{n}.5" for a in ("up", "down") for b in "NS")
    )
    assert set(sensors(read(text))) == {"up/N/t", "up/S/t", "down/N/t", "down/S/t"}


def test_a_machine_s_mode_splits_nothing(read):
    text = lines("time,mode,power", lambda t, n: f"{t},{('idle', 'busy')[n // 5 % 2]},{900 * (n // 5 % 2) + n}", 40)
    twice = text + text.splitlines()[-1].replace("busy", "idle")
    assert set(sensors(read(text))) == set(sensors(read(twice))) == {"mode", "power"}


def test_a_later_export_of_one_device_keeps_the_trained_names(read):
    known = read(lines("time,where,t", SPLIT["a text, at the same times"][1])).history.sensors
    assert values(read(lines("time,where,t", lambda t, n: f"{t},b,61", 2), known=known), "b/t") == [61, 61]


@pytest.mark.parametrize("period", [60, 1800])
def test_series_that_nothing_tells_apart_are_refused(read, period):
    text = lines("time,t", lambda t, n: f"{t},4.{n}\n{t},60.{n}", period=period)
    with pytest.raises(KithError, match=r"'t' is both 4 and 60 at 2026-03-14T12:00:00Z.*history\.conflicts=keep"):
        read(text)
    assert noted(read(text, "history.conflicts=keep"), "often has different values at one time")


def test_times_without_their_seconds_and_a_lone_conflict_are_kept_with_a_note(read):
    coarse = lines("time,t", lambda t, n: f"{t},4.{n}0\n{t},4.{n}5", period=60)
    lone = lines("time,t", lambda t, n: f"{t},4.{n}" + f"\n{t},9" * (n == 3))
    for text, count in ((coarse, 20), (lone, 11)):
        assert len(values(loaded := read(text))) == count
        assert noted(loaded, "different values at one time")


@pytest.fixture
def files(tmp_path):
    def write(known=None, **levels):
        """Each file has a level, a first row and a second of the minute."""
        paths = []
        for name, (level, first, second) in levels.items():
            rows = lines("time,t", lambda t, n, at=(level, second): f"{t.replace(second=at[1])},{at[0] + n / 100}", 30)
            header, *rows = rows.splitlines()
            paths.append(tmp_path / f"{name}.csv".replace("__", "/"))
            paths[-1].parent.mkdir(exist_ok=True)
            paths[-1].write_text("\n".join([header, *rows[first : first + 10]]))
        return read_history(paths, site(), known)

    return write


def test_a_file_per_device_and_month(files):
    loaded = files(
        hall_2026_01=(20, 0, 0), hall_2026_02=(20, 10, 0), shed_export_20260131=(4, 0, 7), shed_mar=(4, 20, 7)
    )
    assert {name: len(values(loaded, name)) for name in sensors(loaded)} == {"hall/t": 20, "shed/t": 20}
    assert values(files(loaded.history.sensors, shed_2026_04=(5, 0, 0)), "shed/t")[0] == 5


def test_a_folder_per_device(files):
    assert set(sensors(files(hall__log=(20, 0, 0), shed__log=(4, 0, 0)))) == {"hall/log/t", "shed/log/t"}


def test_overlapping_exports_of_one_device_stay_one_sensor(files):
    assert len(values(files(old=(20, 0, 0), new=(20, 3, 0)), "t")) == 13


def test_two_recordings_of_a_named_sensor_stay_one(read):
    texts = [lines("time,sensor,value", lambda t, n, s=second: f"{t.replace(second=s)},t,{n}.5") for second in (0, 1)]
    assert list(sensors(read(texts))) == ["t"]


def test_each_of_the_tables_side_by_side_keeps_its_times(read):
    loaded = read("time,a,time,b\n2026-03-14 12:00,1,2026-03-14 12:07,2\n2026-03-14 12:10,3,,\n")
    assert list(zip(clocks(loaded), values(loaded), strict=True)) == [("12:00", 1), ("12:07", 2), ("12:10", 3)]
