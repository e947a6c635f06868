"""`kith replay --to` through a broker and the real agent gives what `kith replay` prints."""

import json
from collections import defaultdict

import pytest

from edge_runtime.times import HOUR, iso
from tests.support.commands import kith
from tests.support.live import wait_for
from tests.support.streams import roughly

ON_DATA_TIME = "--set", "clock=data", "--set", "publish=every"


@pytest.fixture
def written(home, tmp_path):
    def write(first_hour, last_hour):
        path = tmp_path / f"{first_hour}-{last_hour}.csv"
        return home.simulated.write_history(path, home.split + first_hour * HOUR, home.split + last_hour * HOUR)

    return write


def by_topic(results, start, end):
    found = defaultdict(list)
    for result in results:
        if isinstance(result, dict) and "task" in result and iso(start) <= result["time"] < iso(end):
            found[result["task"], result.get("sensor")].append(result)
    return dict(found)


def replayed(bundle, history):
    return [json.loads(line) for line in kith("replay", bundle, history).stdout.splitlines()]


def send(live, bundle, history, until):
    kith("replay", bundle, history, "--to", live.broker.url)
    live.listener.wait("kith/gw/forecast", lambda result: result["time"] >= iso(until))


def test_the_agents_results_equal_replays(live, home, written):
    bundle, history, end = home.bundle(), written(0, 21), home.split + 20 * HOUR
    live.agent(bundle, *ON_DATA_TIME)
    send(live, bundle, history, end)
    wanted = by_topic(replayed(bundle, history), home.split, end)
    assert {task for task, _ in wanted} >= {"activity", "anomaly", "faults", "forecast"}
    assert by_topic(live.listener.heard("kith/gw/#"), home.split, end) == roughly(wanted)


def test_a_restart_warms_from_the_recording_and_changes_nothing(live, home, written):
    bundle, restart, end = home.bundle(), home.split + 12 * HOUR, home.split + 20 * HOUR
    agent = live.agent(bundle, *ON_DATA_TIME)
    send(live, bundle, first := written(0, 12), restart - HOUR)
    sent = len(first.read_text().splitlines()) - 1
    live.listener.publish("kith/gw/command/ack", '{"alert": "all"}')  # last in line, and it has the status sent
    wait_for(lambda: live.listener.heard("kith/gw/status")[-1]["counters"]["readings"] == sent)
    agent.stop()
    live.agent(bundle, *ON_DATA_TIME)
    send(live, bundle, written(12, 21), end)
    wanted = by_topic(replayed(bundle, written(0, 21)), restart, end)
    heard = by_topic(live.listener.heard("kith/gw/#"), restart, end)
    for result in (*heard["activity", None], *wanted["activity", None]):
        del result["sensors"]  # they explain a change of label from before the restart
    for task in ("activity", "anomaly", "forecast"):
        assert heard[task, None] == roughly(wanted[task, None])


def test_by_default_a_label_is_published_when_it_changes(live, home, written):
    bundle, history, end = home.bundle(), written(0, 21), home.split + 20 * HOUR
    live.agent(bundle, "--set", "clock=data")
    send(live, bundle, history, end)
    every = [result["label"] for result in by_topic(replayed(bundle, history), home.split, end)["activity", None]]
    changes = [label for label, before in zip(every, [None, *every], strict=False) if label != before]
    heard = by_topic(live.listener.heard("kith/gw/activity"), home.split, end)["activity", None]
    assert [result["label"] for result in heard] == changes
