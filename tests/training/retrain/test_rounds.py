"""Rounds against a real gateway on a real broker. The tank is simulated, and only `anomaly` is trained, to be quick."""

import json
import math
import os
import shutil
import stat
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import MINUTE, iso
from tests.support.commands import kith
from tests.support.dask_cluster import DaskCluster
from tests.support.live import wait_for
from tests.support.rounds import RetrainedSite, train_here
from training.demo.home import FIRST_MONDAY
from training.fleet import trainers
from training.retrain import rounds
from training.retrain.archive import Archive
from training.retrain.folder import BUNDLES_KEPT, RoundFolder

SITE_TOML = '[site]\ntimezone = "UTC"\nstep = "1m"\n[sensors.inlet]\n[sensors.outlet]\n[sensors.tank]\nhigh = 40\n'
ONLY_ANOMALY = "--task", "anomaly"


def tank(first, last, overheats=()):
    """The rows of these minutes."""
    rng = np.random.default_rng(first)
    return [
        (FIRST_MONDAY + minute * MINUTE, name, round(level + math.sin(minute / 9) + rng.normal(0, 0.05), 2))
        for minute in range(first, last)
        for name, level in (("inlet", 10), ("outlet", 15), ("tank", 60 if minute in overheats else 20))
    ]


@pytest.fixture
def trained_here(monkeypatch):
    monkeypatch.setattr(trainers, "train_apart", lambda order, threads: train_here(order))


def recording_site(live, keys, name="gw", *changes):
    """Its first bundle was named on the gateway's command line, and the workstation does not have the file."""
    site = RetrainedSite(live, keys, SITE_TOML, name)
    (elsewhere := live.folder / "card").mkdir(exist_ok=True)
    kith("train", "--config", site.config, *changes, "-o", elsewhere / f"{name}.kith")
    return site.start(elsewhere / f"{name}.kith")


def sensor_of(site, ended, name):
    manifest = Bundle.read(site.folder / "bundles" / f"{ended['bundle']}.kith").manifest
    return next(sensor for sensor in manifest.sensors if sensor.name == name)


def test_trouble_is_learned_only_once_somebody_calls_it_normal(live, keys, trained_here):
    site = recording_site(live, keys, "gw", "--set", "sensors.inlet.low=0")
    site.live_through(tank(0, 900, overheats=range(200, 260)))
    first = site.round(*ONLY_ANOMALY)
    assert first["outcome"] == "deployed"
    assert "leaving out 1 alert" in first["notes"]
    assert sensor_of(site, first, "tank").usual[2] < 22
    assert "keeping the limit of inlet" in first["notes"]
    assert sensor_of(site, first, "inlet").low == 0
    assert (
        Bundle.read(site.folder / "bundles" / f"{first['bundle']}.kith").manifest.trained_on[1] == tank(899, 900)[0][0]
    )
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [site.folder, *site.folder.rglob("*")])

    kith("rollback", *site.remote)
    assert site.round(*ONLY_ANOMALY)["outcome"] == "waiting"

    kith("deploy", site.folder / "bundles" / f"{first['bundle']}.kith", *site.remote)
    times = "--from", iso(FIRST_MONDAY + 230 * MINUTE), "--to", iso(FIRST_MONDAY + 250 * MINUTE)
    kith("teach", "normal", *times, *site.remote)
    kith("rollback", *site.remote)
    site.live_through(tank(900, 910))
    second = site.round(*ONLY_ANOMALY)
    assert "leaving out" not in second["notes"]
    assert sensor_of(site, second, "tank").usual[2] > 55


def test_a_bundle_that_someone_deploys_during_the_training_stays(live, keys, monkeypatch):
    site = recording_site(live, keys)
    site.live_through(tank(0, 400))

    def train_while_others_act(order, threads):
        with site.gateways() as gateways:
            assert "Another round is running" in rounds.retrain(gateways, "gw", site.config, site.folder.parent).reason
        kith("amend", live.folder / "card/gw.kith", "--set", "sensors.tank.high=30", "-o", live.folder / "by_hand.kith")
        kith("deploy", live.folder / "by_hand.kith", *site.remote)
        return train_here(order)

    monkeypatch.setattr(trainers, "train_apart", train_while_others_act)
    assert "someone else" in site.round(*ONLY_ANOMALY)["reason"]
    assert site.status["bundle"] == Bundle.read(live.folder / "by_hand.kith").digest


def test_a_killed_round_leaves_no_process_or_readings_behind_and_the_next_goes_on(live, keys, trained_here):
    site = recording_site(live, keys)
    site.live_through(tank(0, 400))
    for root_key in keys.folder.glob("root-*"):
        root_key.unlink()
    (scratch := live.folder / "scratch").mkdir()
    command = [sys.executable, "-m", "training.cli", "retrain", "--config", site.config, *site.remote]
    with psutil.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.DEVNULL) as killed:
        (child,) = wait_for(killed.children)
        killed.kill()
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert not list(scratch.iterdir())
    assert "Would deploy" in site.round(*ONLY_ANOMALY, "--dry-run")["reason"]
    assert site.status["tasks"] == []
    assert not (site.folder / "work").exists()
    site.agent.kill()
    live.listener.wait("kith/gw/availability", lambda said: said == "offline")
    assert "is not online" in site.round(exits=1)["reason"]


def test_the_archive_goes_on_where_it_was_cut_off_and_outlives_the_gateways_card(live, keys, tmp_path):
    site = recording_site(live, keys)
    archive = Archive(RoundFolder(tmp_path / "rounds", "gw").recording)

    def pulled(first, last):
        site.live_through(tank(first, last))
        with site.gateways() as gateways:
            archive.pull(gateways, "gw")
            assert archive.pull(gateways, "gw") == 0
        readings = archive.history().readings
        return readings.time[~readings.is_mark].tolist()

    assert pulled(0, 5) == [row[0] for row in tank(0, 5)]
    pulled(5, 10)
    max((site.folder / "recording").iterdir()).write_bytes(b"damaged")
    assert pulled(10, 15) == [row[0] for row in tank(0, 15)]
    site.agent.stop()
    shutil.rmtree(live.folder / "gw")
    site.start(live.folder / "card/gw.kith")
    assert pulled(15, 20) == [row[0] for row in tank(0, 20)]


def test_only_the_last_bundles_and_the_running_one_are_kept(tmp_path):
    folder = RoundFolder(tmp_path, "gw")
    running = folder.keep(b"running")
    kept = []
    for number in range(2 * BUNDLES_KEPT):
        os.utime(running, (0, 0))
        kept.append(folder.keep(b"%d" % number, running.stem))
        os.utime(kept[-1], (number + 1, number + 1))
    assert set(folder.bundles.iterdir()) == {running, *kept[-BUNDLES_KEPT:]}


def test_sites_are_retrained_on_a_cluster_and_one_that_fails_stops_no_other(live, keys, tmp_path):
    pytest.importorskip("distributed")
    north = recording_site(live, keys, "north")
    north.live_through(tank(0, 400))
    south = RetrainedSite(live, keys, "[sight]", "south")
    with closing(DaskCluster(tmp_path, workers=1)) as cluster:
        configs = "--config", north.config, "--config", south.config
        said = kith(
            "retrain", *configs, *north.remote, *ONLY_ANOMALY, "--json", "--scheduler", cluster.address, exits=1
        )
    outcomes = {each["gateway"]: each["outcome"] for each in map(json.loads, said.stdout.splitlines())}
    assert outcomes == {"north": "deployed", "south": "failed"}
    assert north.status["tasks"] == ["anomaly"]
