import json
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kithwatch
from tests.support.commands import kith

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
BERLIN = {"site.timezone": "Europe/Berlin"}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The names that the page's examples leave, and the `folder` that they ran in."""
    names = {"folder": tmp_path_factory.mktemp("page")}
    with chdir(names["folder"]):
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), names)
        names["later"].rename_axis("time").to_csv("later.csv")
    return names


def test_the_pages_replay_finds_its_two_faults_on_the_frames_own_clock(page):
    later, alerts, table = page["later"], page["replayed"].alerts, page["replayed"].table
    assert alerts["opened"].dt.tz == later.index.tz
    assert {"hall", "kitchen"} <= set(alerts["sensors"].explode())
    wide = table.pivot(index="time", columns="sensor")
    np.testing.assert_allclose(wide["value"], later.mask(later == 7999), rtol=1e-6)
    assert wide["flag", "hall"].iloc[39:42].fillna("").tolist() == ["", "missing", ""]
    assert (wide["flag", "kitchen"].iloc[100:120] == "anomaly").any()
    assert (wide["expected", "kitchen"] - later["kitchen"] + 3).iloc[105:120].abs().max() < 0.5
    assert wide["score", "kitchen"].iloc[105:120].min() > 5 > wide["score", "kitchen"].iloc[:100].max()
    assert page["replayed"].results("anomaly")["alarm"].iloc[100:120].any()
    assert set(page["evaluated"].scores["task"]) == {"anomaly"}


def test_the_pages_fill_and_clean_replace_the_code(page):
    later, filled, cleaned = page["later"], page["filled"], page["cleaned"]
    pd.testing.assert_frame_equal(filled.mask(later == 7999), later.mask(later == 7999), check_freq=False)
    assert 17 < filled.iloc[40, 0] < 23
    assert cleaned[cleaned["flag"] == "code"][["time", "raw"]].to_numpy().tolist() == [[later.index[40], 7999]]


def test_the_commands_give_the_same(page):
    folder = page["folder"]
    bundle, later = folder / "site.kith", folder / "later.csv"
    kith("replay", bundle, later, "-o", folder / "steps.parquet", "--alerts", folder / "alerts.parquet")
    replayed = kithwatch.replay(page["bundle"], later)
    assert_frame_equal(replayed.table, pl.read_parquet(folder / "steps.parquet"))
    assert_frame_equal(replayed.alerts, pl.read_parquet(folder / "alerts.parquet"))
    printed = json.loads(kith("evaluate", bundle, later, "--json").stdout)
    assert json.loads(json.dumps(page["evaluated"].verdict)) == printed


def test_only_training_imports_torch_and_paths_need_no_pandas(page):
    script = """
import sys
import kithwatch
bundle = kithwatch.load("site.kith")
print(len(bundle.replay("later.csv").table), len(bundle.evaluate("later.csv").scores) > 0)
print({"torch", "pandas"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=page["folder"], capture_output=True, text=True)
    assert done.stdout == "900 True\nset()\n", done.stderr


@pytest.mark.parametrize("zone", [None, "America/Denver"])
@pytest.mark.parametrize("library", ["pandas", "polars", "indexed"])
def test_a_frame_comes_back_with_its_own_columns_and_types(library, zone):
    whole = pd.DataFrame(
        {
            "when": pd.date_range("2026-01-01", periods=5, freq="h", tz=zone, unit="us"),
            "temp [°C]": [1.5, 2.5, 3.5, 4.5, 2.5],
            "count": [4, 5, 6, 7, 2],
            "open": [True, True, True, False, True],
            "mode": ["=eco", "=eco", "=eco", "boost", "=eco"],
        }
    )
    if library == "polars":
        whole = pl.DataFrame({name: column.tolist() for name, column in whole.items()})
        assert_frame_equal(kithwatch.fill(whole[[0, 1, 3, 4]], settings=BERLIN), whole)
        return
    whole = whole.set_index("when") if library == "indexed" else whole
    pd.testing.assert_frame_equal(kithwatch.fill(whole.iloc[[0, 1, 3, 4]], settings=BERLIN), whole)


def test_settings_take_lists_and_tables():
    frame = pd.DataFrame({"a": [1.5, 9.5, 2.5, 1.5]}, pd.date_range("2026-01-01", periods=4, freq="h"))
    exclude = [{"start": "2026-01-01 01:00", "end": "2026-01-01 02:00"}]
    cleaned = kithwatch.clean(frame, same_layout=True, settings={"history.exclude": exclude})
    assert cleaned["a"].tolist() == [1.5, 2, 2.5, 1.5]


def test_mistakes_are_named(page, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    mistakes = {
        "^history: ": lambda: kithwatch.fill(pd.DataFrame({"a": [1.5, 2.5]})),
        "nowhere.csv": lambda: kithwatch.clean(tmp_path / "nowhere.csv"),
        "the tasks are": lambda: kithwatch.train(page["earlier"], tasks=["anomalies"]),
        "no task 'fill'": lambda: page["replayed"].results("fill"),
        "trained on this time": lambda: page["bundle"].evaluate(page["earlier"]),
        "not a bundle": lambda: page["bundle"].save(tmp_path / "notes.txt"),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(kithwatch.KithError, match=words):
            mistake()
