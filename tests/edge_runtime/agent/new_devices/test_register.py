import math

import numpy as np
import pytest

from edge_runtime.agent.new_devices.bridges import bridge_filters
from edge_runtime.agent.new_devices.message_log import MessageLog
from edge_runtime.agent.new_devices.messages import MAX_DEVICE_BYTES, MAX_DEVICES
from edge_runtime.agent.new_devices.register import Register, SavedRegister
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.times import DAY

SENSORS = [
    Sensor(
        name=name,
        usual=usual,
        source=Source(topic=f"tele/{name}/SENSOR", field="T", availability=(f"tele/{name}/LWT",)),
    )
    for name, usual in (("freezer", (-20, -19, -18)), ("hall", (18, 20, 22)))
]


@pytest.fixture
def register():
    made = Register(SavedRegister())
    made.follow(SENSORS, {"sensors": {"junk": {"ignore": True, "source": {"topic": "tele/junk/SENSOR"}}}})
    return made


@pytest.mark.parametrize(
    ("topics", "filters"),
    [
        (["zigbee2mqtt/hall/door"], ["zigbee2mqtt/#"]),
        (["sites/north/a/t", "sites/north/b/t", "tele/plug/SENSOR"], ["sites/north/#", "tele/#"]),
        (["pump", "spBv1.0/plant/NDATA/line"], []),
    ],
)
def test_a_bridge_is_no_wider_than_the_sites_own_topics(topics, filters):
    assert bridge_filters(Source(topic=topic, field="x") for topic in topics) == filters


def test_housekeeping_and_what_the_owner_left_out_are_no_news(register):
    for topic in (
        "tele/hall/SENSOR",
        "tele/hall/STATE",
        "tele/x/LWT",
        "tele/junk/SENSOR",
        "tele/x/set",
        "t/" + "x" * 300,
    ):
        assert register.notice("", topic, 0) is None
    register.take_retained("", ["tele/#"], ["tele/old/SENSOR"], 0)
    register.take_retained("", ["tele/#"], ["tele/old/SENSOR", "tele/new/SENSOR"], 0)
    assert [device.topic for device in register.waiting] == ["tele/new/SENSOR"]


def test_stray_topics_are_capped_and_give_way_to_a_real_device(register):
    for number in range(3 * MAX_DEVICES):
        register.notice("", f"tele/{number}/SENSOR", 0)
    assert len(register.waiting) == MAX_DEVICES
    register.forget_quiet(2 * DAY)
    assert register.notice("", "tele/real/SENSOR", 2 * DAY)


@pytest.mark.parametrize(
    ("payload", "values", "replaces"),
    [
        (b'{"T": -18.5}', [math.nan, math.nan], "tele/freezer/SENSOR"),
        (b'{"T": 21}', [math.nan, math.nan], "tele/hall/SENSOR"),
        (b'{"T": 21}', [math.nan, 20], ""),
        (b'{"Power": 21}', [math.nan, math.nan], ""),
    ],
)
def test_a_device_likely_replaces_a_silent_one_that_read_alike(register, payload, values, replaces):
    device = register.notice("", "tele/new/SENSOR", 0)
    register.count(device, payload, 0)
    register.look_for_renames(np.array(values))
    assert device.replaces == replaces
    assert [source.availability for source in device.sources.values()] == [("tele/new/LWT",)] * bool(replaces)
    register.look_for_renames(np.array([-19, 20]))
    assert not device.replaces


def test_a_devices_oldest_messages_give_way_and_a_forgotten_ones_are_deleted(tmp_path):
    log = MessageLog(tmp_path)
    log.add("quiet", 0, b"1", False)
    for second in range(2000):
        log.add("busy", second, b"x" * 1000, False)
        if second % 50 == 49:
            log.write(["busy", "quiet"])
    kept = MessageLog(tmp_path).read("busy")
    assert 0.9 * MAX_DEVICE_BYTES < 1000 * len(kept) < MAX_DEVICE_BYTES
    assert (kept[-1][0], log.read("quiet")) == (1999, [(0, b"1", False)])
    log.write(["busy"])
    assert log.read("quiet") == []
