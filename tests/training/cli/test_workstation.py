import json
import subprocess
import sys

import pytest

from edge_runtime.agent.config import load_config
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import DAY, HOUR, iso
from tests.support.commands import kith
from tests.support.paths import ROOT
from training.config.site import Site
from training.core.loading import load_job
from training.core.teach_file import read_examples
from training.demo.home import simulate
from training.demo.scenes import SCENES, stage_scenes

CONFIGS = ROOT / "configs"


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_train_says_what_it_inferred_and_site_toml_overrides_it(home, tmp_path):
    result = kith(
        "train", home.earlier, "--task", "anomaly", "--set", "site.step=10m",
        "--set", 'sensors."hall/temperature".max_age=1h', "-o", tmp_path / "site.kith",
    )  # fmt: skip
    assert result.stdout == ""
    assert "step 10 min" in result.stderr and "silent after 1 h: 'hall/temperature'" in result.stderr
    manifest = Bundle.read(tmp_path / "site.kith").manifest
    assert (manifest.step, list(manifest.tasks)) == (600, ["anomaly"])


def test_a_short_history_gives_a_bundle_that_records(tmp_path):
    (tmp_path / "h.csv").write_text("time,t\n2026-01-01 00:00,20\n2026-01-01 00:01,21\n")
    result = kith("train", tmp_path / "h.csv", "-o", tmp_path / "site.kith")
    assert result.stderr.count("left out") == 6
    assert Bundle.read(tmp_path / "site.kith").manifest.tasks == {}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--task", "activity", "--set", "activity.infer=false"], "cannot train activity"),
        (["--task", "weather"], "the tasks are activity, anomaly"),
        (["--set", "forecast.horizn=3"], "unknown key `horizn`"),
        (["--set", "horizon"], "write KEY=VALUE"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(home, tmp_path, words, complaint):
    assert complaint in kith("train", home.earlier, *words, "-o", tmp_path / "site.kith", exits=2).stderr
    assert not list(tmp_path.iterdir())


def test_the_history_is_never_overwritten(home):
    assert "is also an input" in kith("train", home.earlier, "-o", home.earlier, exits=2).stderr


def test_inspect_shows_tasks_sensors_and_neighbours(home):
    shown = kith("inspect", home.bundle()).stdout
    assert Bundle.read(home.bundle()).digest in shown
    assert all(text in shown for text in ("freezer/temperature", "neighbours for forecast", "looks back", "baseline"))


def test_evaluate_refuses_the_training_time_unless_it_retrains(home):
    bundle = home.bundle("activity")
    assert "--folds" in kith("evaluate", bundle, home.earlier, "--labels", home.labels, exits=2).stderr
    verdict = json.loads(kith("evaluate", bundle, home.earlier, "--labels", home.labels, "--folds", 2, "--json").stdout)
    assert verdict["folds"] == 2 and verdict["scores"]["activity"]


def test_evaluate_lists_alerts_and_the_incidents_that_they_catch(home, tmp_path):
    staged, midnight = simulate(days=7), home.split + DAY
    stage_scenes(staged, midnight)
    history = staged.write_history(tmp_path / "later.csv", home.split, midnight + DAY)
    freezer = SCENES[-1].start(midnight)
    (incidents := tmp_path / "incidents.csv").write_text(f"start,end\n{iso(freezer)},{iso(freezer + 4 * HOUR)}\n")
    words = "evaluate", home.bundle("anomaly"), history, "--incidents", incidents
    verdict = json.loads(kith(*words, "--json").stdout)
    ours, fixed = verdict["incidents"]["this bundle"], verdict["incidents"]["fixed limits"]
    assert ours["caught"] == fixed["caught"] == 1
    assert ours["median_lead_s"] > fixed["median_lead_s"]
    assert verdict["alerts_per_week"] == pytest.approx(len(verdict["alerts"]) * 7 / 2, rel=0.01)
    incidents.write_text(f"{incidents.read_text()}2001-01-01 10:00,2001-01-01 11:00\n")
    result = kith(*words)
    assert "living/temperature has sent nothing" in result.stdout
    assert "1 of 2 incidents are outside the time scored" in result.stderr


def test_a_teach_file_may_use_a_sensors_name_in_the_history(home, tmp_path):
    bundle, site = Bundle.read(home.bundle("faults")), Site.load([], ['sensors."hall/temperature".history_name=TI-1'])
    history = load_job(site, [home.earlier], None, bundle).history
    rows = f"start,end,sensor,label\n{iso(history.end - 5 * HOUR)},{iso(history.end - HOUR)},TI-1,iced\n"
    (teach := tmp_path / "teach.csv").write_text(rows)
    assert [example.sensor for example in read_examples(teach, site, bundle, history)] == ["hall/temperature"]


def test_kith_without_its_extra_says_how_to_get_it():
    done = python("import sys; sys.modules['polars'] = None; from training.cli import main; main()")
    assert done.returncode == 2 and 'pip install ".[train]"' in done.stderr


def test_help_loads_no_heavy_library():
    code = "import sys; from training.cli import kith; kith(['--help'], standalone_mode=False); print(*sys.modules)"
    words = python(code).stdout.split()
    assert "replay" in words and not {"numpy", "torch", "polars", "paho"} & set(words)


def test_the_example_configs_load():
    assert Site.load([CONFIGS / "home.toml"]).alerts.rules
    assert Site.load([CONFIGS / "plant.toml"]).sensors
    assert load_config(CONFIGS / "gateway.toml").gateway == "cellar"
