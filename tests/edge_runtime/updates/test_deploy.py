"""`kith deploy`, `rollback`, `approve` and `status`, with real agents on a broker that caps packets at 128 KB."""

import json
import random
import threading
import time

import numpy as np
import pytest

from edge_runtime.data.readings import REPORTED
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.updates.messages import CHUNKS, release_topic
from export.releases import sign_release
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.releases import Site, chunks_of, version
from tests.support.sites import recorded

A, B = version(0), version(1, 200_000)


@pytest.fixture
def site(live, keys):
    return Site(live, keys, "max_packet_size 128000")


def chunks_on_the_broker(site):
    listener = site.live.listen()
    listener.publish("kith/end", "of the retained messages")
    listener.wait("kith/end")
    return {message.topic.removeprefix(CHUNKS) for message in listener.messages if message.topic.startswith(CHUNKS)}


def test_a_large_bundle_goes_live_with_no_reading_lost_and_its_alert_still_open(site, live):
    sensors = Sensor(name="t"), Sensor(name="silent", period=0.1, max_age=0.5)
    old, new = version(0, sensors=sensors), version(1, 5_000_000, sensors[::-1])
    agent = site.start(old)
    alert, done, sent = live.listener.wait("kith/gw/alerts"), threading.Event(), []

    def flow():
        while not done.wait(0.02):
            for _ in range(20):
                live.listener.send("t", len(sent))
                sent.append(len(sent))

    (thread := threading.Thread(target=flow)).start()
    try:
        told = site.kith("deploy", site.file(new))
    finally:
        done.set()
        thread.join()
    assert told.stdout == f"gw: {new.digest[:12]} running, on trial\n"
    assert site.wait(lambda status: status["bundle"] == new.digest)["open_alerts"] == 1
    live.listener.send("t", "{")  # it queues behind the last reading
    site.wait(lambda status: status["counters"]["bad_payloads"])
    agent.stop()
    readings = recorded(live)
    assert np.array_equal(readings.value[readings.origin == REPORTED], sent)
    assert live.listener.heard("kith/gw/alerts") == [alert]


def test_rollback_restores_the_bundle_before_for_good_and_tidies_the_broker(site):
    agent = site.start(A)
    site.kith("deploy", site.file(B))
    assert len(chunks_on_the_broker(site)) == len(chunks_of(B.to_bytes()))
    assert f"bundle   {B.digest[:12]}, before it {A.digest[:12]}" in site.kith("status").stdout
    assert site.kith("rollback").stdout == f"gw: {A.digest[:12]} running\n"
    assert chunks_on_the_broker(site) == set()
    agent.stop()
    site.start(None)
    assert site.status()["bundle"] == A.digest
    assert "no earlier bundle" in site.kith("rollback", exits=2).stderr


def test_a_gateway_that_was_offline_catches_up_and_status_shows_it_behind_meanwhile(site, monkeypatch):
    monkeypatch.setattr("training.remote.rollout._OFFLINE_GRACE_S", 0.1)
    site.start(None).stop()
    assert "no verdict" in site.kith("deploy", site.file(B), exits=3).stdout
    status = json.loads(site.kith("status", "--json", exits=1).stdout)
    assert (status["online"], status["bundle"], len(status["behind"])) == (False, None, 1)
    site.start(None)
    assert site.wait_verdict("trial")["bundle"] == B.digest
    assert json.loads(site.kith("status", "--json").stdout)["behind"] == []


@needs_mosquitto
def test_chunks_lost_repeated_and_reordered_and_a_crash_half_way(site, live, keys):
    new, rng = version(2, 1_000_000), random.Random(0)
    chunks, agent = chunks_of(new.to_bytes()), site.start(A)
    live.listener.publish(release_topic("gw"), sign_release(keys, new.to_bytes()), retain=True)

    def unreliably(names):
        for name in rng.choices(names, k=len(names)):
            live.listener.publish(CHUNKS + name, chunks[name])
        time.sleep(0.1)
        return site.status()["update"].get("verdict", {})

    first, second = list(chunks)[:8], list(chunks)[8:]
    wait_for(lambda: unreliably(first).get("percent") == 50)
    agent.kill()
    site.start(A)
    wait_for(lambda: unreliably(second).get("state") == "trial")  # the first half is never sent again
    assert site.status()["bundle"] == new.digest


def test_a_gateway_waits_for_approval_and_rollback_calls_the_update_off(site):
    site.start(A, "--set", "updates.approval=true")
    assert "waiting for approval" in site.kith("deploy", site.file(version(2))).stdout
    assert site.kith("rollback").stdout == f"gw: {A.digest[:12]} running\n"
    assert "no update is waiting" in site.kith("approve", exits=2).stderr
    site.kith("deploy", site.file(B))
    assert "the bundle that waits is" in site.kith("approve", version(2).digest, exits=2).stderr
    assert site.status()["bundle"] == A.digest
    assert site.kith("approve", B.digest[:8]).stdout == f"gw: {B.digest[:12]} running, on trial\n"


def test_the_others_follow_a_healthy_canary_and_an_unhealthy_one_is_rolled_back(site):
    site.start(A, "--set", "updates.trial=0.5", gateway="canary")
    site.start(A)
    deaf = version(3, sensors=(Sensor(name="t", source=Source(topic="t", broker="unknown")),))
    told = site.kith("deploy", site.file(deaf), "--canary", "canary", exits=1).stdout
    assert "Stopped, because canary has a new problem" in told
    assert told.endswith(f"canary: {A.digest[:12]} running\n")
    assert "verdict" not in site.status()["update"]
    told = site.kith("deploy", site.file(B), "--canary", "canary").stdout.splitlines()
    assert told[-2:] == [f"canary: {B.digest[:12]} running", f"gw: {B.digest[:12]} running, on trial"]


def test_mistakes_are_named_before_anything_is_published(site, keys, tmp_path):
    listener = site.live.listen()
    (tmp_path / "notes.txt").write_text("not a bundle")
    assert "notes.txt" in site.kith("deploy", tmp_path / "notes.txt", exits=2).stderr
    assert "--trust" in site.kith("deploy", site.file(A), exits=2).stderr
    assert "no gateway id" in site.kith("deploy", site.file(A), "--gateway", "a/#", exits=2).stderr
    assert "not online" in site.kith("deploy", site.file(A), "--gateway", "a", "--canary", "b", exits=2).stderr
    assert "kith keys new" in kith("deploy", site.file(A), "--keys", tmp_path, "--broker", site.url, exits=2).stderr
    assert listener.messages == []


def test_rollback_leaves_a_gateway_that_refused_the_last_deploy_where_it_is(site, keys):
    site.start(A)
    site.kith("deploy", site.file(B))
    assert site.publish(sign_release(keys, b"junk"), chunks_of(b"junk"))["state"] == "refused"
    assert site.kith("rollback").stdout == f"gw: {B.digest[:12]} running, on trial\n"
    assert site.kith("rollback").stdout == f"gw: {A.digest[:12]} running\n"


def test_an_unhealthy_canary_whose_last_bundle_was_still_on_trial_returns_to_the_good_one(site, monkeypatch):
    monkeypatch.setattr("training.remote.rollout.Rollout.watch_canaries", lambda *_: "gw went offline")
    site.start(A)
    site.kith("deploy", site.file(version(2)))
    told = site.kith("deploy", site.file(B), "--canary", "gw", exits=1).stdout
    assert told.endswith(f"gw: {A.digest[:12]} running\n")
