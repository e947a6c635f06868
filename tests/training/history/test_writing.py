import csv

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from tests.support.commands import kith
from tests.training.history.reading import instant, long, rows, site, wide
from training.history.label_files import read_labels
from training.history.read import read_history
from training.history.rewrite import write_filled
from training.history.write import write_long

UTC = ("--set", "site.timezone=UTC")


def test_convert_writes_numbers_and_says_what_it_inferred(read, tmp_path):
    result = kith(
        "convert", read.file(wide(heat=[20.5, "", 21, 22], door=["ON", "OFF"] * 2)), *UTC, "-o", tmp_path / "o"
    )
    assert (tmp_path / "o").read_text().splitlines()[:5] == [
        "time,sensor,value",
        "2026-03-14T12:00:00Z,door,1",
        "2026-03-14T12:00:00Z,heat,20.5",
        "2026-03-14T12:01:00Z,door,0",
        "2026-03-14T12:01:00Z,heat,",
    ]
    assert "step 1 min" in result.stderr and "state, every 1 min" in result.stderr


def test_convert_writes_nothing_on_a_mistake_and_spares_its_input(read, tmp_path):
    kith("convert", read.file("time,a\nsoon,1\n"), "-o", tmp_path / "o", exits=2)
    assert not (tmp_path / "o").exists()
    path = read.file(text := wide(a=[1]))
    assert "is also an input" in kith("convert", path, "-o", path, exits=2).stderr
    assert path.read_text() == text


def test_convert_hands_over_casas_labels(read, tmp_path):
    path = read.file("2026-03-14 12:00:00 M01 ON Cook begin\n2026-03-14 12:01:00 M01 OFF Cook end\n")
    kith("convert", path, *UTC, "-o", tmp_path / "o", "--labels-to", tmp_path / "labels")
    assert read_labels(tmp_path / "labels", site()).spans() == read_history([path], site()).labels.spans()


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
def test_what_is_written_reads_back_and_runs_no_formula(tmp_path, name):
    mode = Sensor(name='=HYPERLINK("a,b")', kind="category", categories=("'-x", "@home", "off"))
    time = instant("2026-03-14 12:00") + np.array([0, 1, 2, 3, 4, 5_000_001])
    readings = Readings.of(time, [0, 0, 0, 0, 1, 1], [0, 1, 2, np.nan, 0.1 + 0.2, -1e-20], [RETAINED, 0, 0, 0, 0, 0])
    write_long(tmp_path / name, History((mode, Sensor(name="level")), readings))
    back = read_history([tmp_path / name], site("site.timezone=Asia/Tokyo")).history
    assert (back.sensors[0].name, back.sensors[0].categories) == (mode.name, mode.categories)
    for column in Readings.__match_args__:
        np.testing.assert_array_equal(getattr(back.readings, column), getattr(readings, column))
    if name.endswith("csv"):
        cells = [cell for row in csv.reader((tmp_path / name).read_text().splitlines()) for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "@", "-"))] == ["-1e-20"]


def filled(loaded, path, *estimates):
    times, indices, numbers = zip(*estimates, strict=True)
    write_filled(path, loaded.history, loaded.layout, Readings.of(list(map(instant, times)), indices, numbers))
    return path.read_text().splitlines()


def test_a_filled_wide_table_keeps_its_cells(read, tmp_path):
    lines = ["heat;Zeit;door", "-20,50;14.03.2026 12:00;open", ";14.03.2026 12:01;", "21;14.03.2026 12:02;closed"]
    loaded = read("\n".join(lines), with_layout=True)
    estimates = ("2026-03-14 12:00", 1, 99), ("2026-03-14 12:01", 1, 20.75), ("2026-03-14 12:01", 0, 1)
    assert filled(loaded, tmp_path / "o", *estimates) == [*lines[:2], "20,75;14.03.2026 12:01;open", lines[3]]


def test_an_estimate_between_rows_adds_one_in_local_time(read, tmp_path):
    loaded = read(wide(120, heat=[20.5, 22.5]), "site.timezone=Europe/Berlin", with_layout=True)
    assert filled(loaded, tmp_path / "o", ("2026-03-14 11:01", 0, 21.5))[2] == "2026-03-14 12:01:00,21.5"


def test_a_filled_long_table_replaces_its_empty_reading(read, tmp_path):
    loaded = read(long([0, 60, 180], [1.5, "", 4.5]), with_layout=True)
    filled(loaded, tmp_path / "o", ("2026-03-14 12:01", 0, 2.5), ("2026-03-14 12:02", 0, 3.5))
    assert rows(read_history([tmp_path / "o"], site())) == rows(read(long([0, 60, 120, 180], [1.5, 2.5, 3.5, 4.5])))
