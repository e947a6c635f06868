"""Most sites here have no history, so they train with no torch. The cluster's have one."""

import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from edge_runtime.bundle.bundle import Bundle
from tests.support.commands import kith
from tests.support.dask_cluster import DaskCluster
from tests.support.live import wait_for
from training.fleet.order import Order
from training.fleet.process import train_apart


@pytest.fixture
def sites(tmp_path):
    def write(*names):
        for name in names:
            (tmp_path / f"{name}.toml").write_text(f'[site]\nname = "{name}"\n[sensors.door]\nkind = "state"\n')
        return [word for name in names for word in ("--config", tmp_path / f"{name}.toml")]

    return write


def states(result):
    return dict(line.split(": ")[:2] for line in result.stdout.splitlines())


def with_history(folder, rows=None):
    folder.mkdir()
    rows = rows or [f"{1_700_000_000 + 60 * n},{math.sin(n / 9):.3f},{math.cos(n / 9):.3f}" for n in range(300)]
    (folder / "history.csv").write_text("\n".join(["time,a,b", *rows, ""]))
    (folder / "site.toml").write_text('[history]\nfiles = ["history.csv"]\n')
    return folder / "site.toml"


def test_a_failed_site_stops_no_other_and_a_rerun_trains_only_what_changed(sites, tmp_path):
    out, unreadable = tmp_path / "out", with_history(tmp_path / "east", ["never,1,2"])
    words = "train", *sites("north", "south", "typo"), "--config", unreadable, "-o", out
    (tmp_path / "typo.toml").write_text("[sight]\n")
    first = kith(*words, exits=1)
    assert states(first) == {"north": "trained", "south": "trained", "typo": "failed", "east": "failed"}
    assert "east/history.csv" in first.stdout and "sight" in first.stdout
    assert {path.stem: Bundle.read(path).manifest.site for path in out.glob("*.kith")} == {
        "north": "north",
        "south": "south",
    }
    (tmp_path / "north.toml").write_text("# only a comment\n" + (tmp_path / "north.toml").read_text())
    (out / "south.kith").write_bytes(b"damaged")
    again = kith("train", *sites("south", "typo"), "--config", tmp_path / "north.toml", "-o", out)
    assert states(again) == {"north": "unchanged", "south": "trained", "typo": "trained"}
    assert states(kith("train", *sites("north"), "-o", out, "--force")) == {"north": "trained"}


def test_every_input_is_in_the_fingerprint(tmp_path):
    config = with_history(tmp_path / "site")
    config.write_text(config.read_text() + 'labels = "labels.csv"\n[forecast]\nedges = "edges.csv"\n')

    def fingerprint(overrides=(), tasks=()):
        return Order.of(config, overrides, tasks, True, "site").fingerprint()

    for name in ("labels.csv", "edges.csv"):
        config.with_name(name).touch()
    seen = [fingerprint(), fingerprint(["site.seed=1"]), fingerprint(tasks=["fill"])]
    config.with_name("history.csv").touch()
    assert fingerprint() == seen[0]
    for name in ("history.csv", "history.csv-wal", "labels.csv", "edges.csv"):
        config.with_name(name).write_text("changed")
        seen.append(fingerprint())
    assert len(set(seen)) == len(seen)


def test_a_process_that_is_killed_fails_only_its_site(sites, tmp_path):
    order, others = Order.of(sites("north")[1], (), (), False, "north"), psutil.Process().children()
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(train_apart, order)
        wait_for(lambda: {*psutil.Process().children()} - {*others}).pop().kill()
    assert "ended by signal 9" in outcome.result().problem


def test_what_is_ambiguous_is_refused_and_nothing_is_written(sites, tmp_path):
    two, out = sites("north", "south"), tmp_path / "out"
    assert "must be a folder" in kith("train", *two, "-o", tmp_path / "both.kith", exits=2).stderr
    assert "names its own files" in kith("train", two[1], *two, "-o", out, exits=2).stderr
    assert "the tasks are" in kith("train", *two, "--task", "magic", "-o", out, exits=2).stderr
    assert "rename one" in kith("train", *two, "--config", with_history(tmp_path / "North"), "-o", out, exits=2).stderr
    assert not out.exists() and not (tmp_path / "both.kith").exists()


def test_a_cluster_that_loses_a_worker_gives_the_same_bundle_as_this_machine(tmp_path):
    pytest.importorskip("distributed")
    config, broken = with_history(tmp_path / "north"), with_history(tmp_path / "east", ["never,1,2"])
    shutil.copy(config.with_name("history.csv"), tmp_path / "outside.csv")
    config.write_text('[history]\nfiles = ["../outside.csv"]\n')
    options = "--task", "anomaly", "--no-report", "--config", config
    kith("train", *options, "-o", tmp_path / "here.kith")
    with closing(DaskCluster(tmp_path, workers=2)) as cluster:
        words = [sys.executable, "-c", "from training.cli import main; main()", "train", *options, "--config", broken]
        words += ["--scheduler", cluster.address, "-o", tmp_path / "out"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as training:
            orphan = cluster.kill_a_busy_worker()
            said = training.communicate(timeout=600)[0]
    assert (
        training.returncode == 1 and "north: trained" in said and f"east: failed: {broken.parent}/history.csv" in said
    )
    assert (tmp_path / "out/north.kith").read_bytes() == (tmp_path / "here.kith").read_bytes()
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE


def test_sigterm_ends_the_sites_in_training_and_leaves_nothing(tmp_path):
    configs = [word for name in "ab" for word in ("--config", with_history(tmp_path / name))]
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", "from training.cli import main; main()", "train", *configs, "-o", tmp_path / "out"]
    with psutil.Popen([*command, "--jobs", "1"], env=os.environ | {"TMPDIR": str(scratch)}) as parent:
        wait_for(lambda: list(scratch.glob("*/log")) and parent.children())
        parent.terminate()
        assert parent.wait(90) == 1
    assert not [*scratch.glob("tmp*"), *(tmp_path / "out").glob("*.kith")]
