"""Summaries and the journal, as the console asks for them."""

import socket
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.agent.viewing.messages import AskSummary
from edge_runtime.agent.viewing.summary import summarise
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import DAY, HOUR, MINUTE
from tests.support.live import wait_for
from tests.support.sites import recording_bundle, saved
from training.console import remote
from training.console.remote import Remote
from training.demo.home import FIRST_MONDAY
from training.remote.gateways import Gateways

SENSORS = Sensor(name="t", period=60, max_age=150, high=50), Sensor(name="door", kind="state")
MANIFEST = recording_bundle(*SENSORS, step=60).manifest
NAN = np.nan


def summary_of(rows, cuts=(), now=60 * MINUTE):
    minute, sensor, value = np.array(rows, float).T
    readings = Readings.of(minute * MINUTE, sensor, value).in_time_order()
    edges = [0, *sorted(cuts), len(readings)]
    pieces = [History(SENSORS, readings[a:b]) for a, b in pairwise(edges)]
    return summarise(pieces, MANIFEST, AskSummary(width=10 * MINUTE, first=1, bins=6), now)


def test_a_bin_keeps_a_spike_a_pulse_and_a_silence():
    thermometer = [(minute, 0, 120 if minute == 15 else 20) for minute in (*range(1, 21), *range(41, 46))]
    value, low, high = summary_of([*thermometer, (1, 1, 0), (22, 1, 1), (22.1, 1, 0)], now=45 * MINUTE)
    np.testing.assert_array_equal(value.T, [[20, 30, NAN, NAN, 20, NAN], [0, 0, 1, 0, 0, NAN]])
    assert (low[1, 0], high[1, 0]) == (20, 120)


@given(
    st.lists(st.tuples(st.integers(0, 70), st.integers(0, 1), st.sampled_from([0, 1, NAN, 1e300])), min_size=1),
    st.lists(st.integers(0, 30), max_size=4),
)
def test_a_summary_does_not_depend_on_how_the_recording_was_cut(rows, cuts):
    np.testing.assert_array_equal(summary_of(rows, cuts), summary_of(rows))


def test_a_window_that_is_topped_up_equals_a_new_one_and_the_journal_outlives_a_restart(live, keys, monkeypatch):
    monkeypatch.setattr(remote, "_FRESH_S", 0)
    arguments = saved(recording_bundle(*SENSORS, step=60), live.folder / "site.kith"), "--set", "clock=data"
    agent = live.agent(*arguments, "--trust", keys.folder / "trust.json")
    with Gateways(BrokerSettings(url=live.broker.url), keys) as gateways:
        following = Remote(gateways, "gw")
        for minutes in (range(80), range(80, 83), range(90, 120)):
            for minute in minutes:
                live.listener.send("t", 99 if minute < 5 else minute / 10, FIRST_MONDAY + minute * MINUTE)
            wait_for(lambda: following.glance()[1].now == FIRST_MONDAY + minutes[-1] * MINUTE)  # noqa: B023
            if minutes[0] != 80:  # some of it is on disk, and some not yet
                gateways.history("gw")
            window = following.window(HOUR, None)
            np.testing.assert_array_equal(window.grid, Remote(gateways, "gw").window(HOUR, None).grid)
            assert window.grid[0, -1, 0] == np.float32(minutes[-1] / 10)
        assert np.isnan(window.grid[0, :, 0]).sum() == 5

        before = following.journal(DAY, None).cleared
        assert [alert.source for alert in before] == ["limit", "silent"]
        agent.stop()
        live.agent(*arguments, "--trust", keys.folder / "trust.json")
        assert Remote(gateways, "gw").journal(DAY, None).cleared == before
        assert Remote(gateways, "gw").journal(HOUR, None).cleared == before[1:]


def test_a_command_is_not_held_back_to_fill_a_packet(live):
    with Gateways(BrokerSettings(url=live.new_broker().url)) as gateways:
        assert gateways.connection._client.socket().getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
