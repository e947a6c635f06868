import numpy as np
import pytest

from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.storage.store import Store
from edge_runtime.times import DAY, HOUR, NEVER, Duration

DOOR, PROBE = Sensor(name="door", kind="state"), Sensor(name="t", period=60, max_age=300)


def test_a_door_shut_long_ago_still_has_a_value_and_a_stale_probe_has_none(tmp_path):
    recording = Recording(tmp_path, RecordingSettings(keep=Duration(86400)))
    recording.append((DOOR, PROBE), Readings.of([HOUR], [0], [1]))
    for hour in range(2, 100):
        recording.append((DOOR, PROBE), Readings.of([hour * HOUR], [1], [hour]))
    assert recording.span() == (75 * HOUR, 99 * HOUR)
    readings = recording.read(int(97.5 * HOUR), NEVER, (DOOR, PROBE)).readings
    assert list(zip(readings.sensor, readings.value, readings.origin, strict=True)) == [
        (0, 1, RETAINED),
        (1, 98, 0),
        (1, 99, 0),
    ]


def test_readings_follow_their_names_into_a_new_bundle(tmp_path):
    old, new = (Sensor(name="mode", kind="category", categories=texts) for texts in (("eco", "heat"), ("away", "eco")))
    recording = Recording(tmp_path, RecordingSettings())
    recording.append((old, PROBE), Readings.of([1, 2, 3], [0, 0, 1], [0, 1, 20]))
    readings = recording.read(0, NEVER, (DOOR, new)).readings
    np.testing.assert_array_equal([readings.sensor, readings.value], [[1, 1], [1, np.nan]])


def test_the_size_cap_drops_the_oldest(tmp_path):
    recording, rng = Recording(tmp_path, RecordingSettings(max_mib=0.5)), np.random.default_rng(0)
    for start in range(0, 400_000, 10_000):
        recording.append((PROBE,), Readings.of(start + np.arange(10_000), np.zeros(10_000), rng.random(10_000)))
    first, last = recording.span()
    recording.close()
    assert (first > 300_000, last) == (True, 399_999)
    assert (tmp_path / "recording.db").stat().st_size < 0.7 * 2**20


def test_a_clock_that_is_briefly_years_ahead_does_not_wipe_it(tmp_path):
    recording = Recording(tmp_path, RecordingSettings())
    for instant in [*range(100), 5000 * DAY]:
        recording.append((PROBE,), Readings.of([instant], [0], [1]))
    assert len(recording.read(0, DAY, (PROBE,)).readings) > 90


@pytest.mark.parametrize("offset", [0, 3 * 1024], ids=["from its header", "from its fourth page"])
def test_a_damaged_recording_is_set_aside_and_a_new_one_started(tmp_path, offset):
    recording = Recording(tmp_path, RecordingSettings())
    recording.append((PROBE,), Readings.of([1], [0], [1]))
    recording.close()
    whole = (tmp_path / "recording.db").read_bytes()
    damaged = whole[:offset] + b"\xa5" * (len(whole) - offset)
    (tmp_path / "recording.db").write_bytes(damaged)
    recording = Recording(tmp_path, RecordingSettings())
    assert recording.span() is None
    recording.append((PROBE,), Readings.of([2], [0], [5]))
    assert recording.read(0, NEVER, (PROBE,)).readings.value.tolist() == [5]
    assert (tmp_path / "recording.db.damaged-1").read_bytes() == damaged


def test_state_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    store = Store(tmp_path)
    store.db.execute("PRAGMA user_version=99")
    store.close()
    with pytest.raises(KithError, match="has format 99"):
        Store(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["state.db"]


def test_a_card_that_keeps_damaging_a_file_does_not_fill_up_with_copies(tmp_path):
    for number in range(6):
        (tmp_path / "state.db").write_bytes(bytes([number + 1]) * 4096)
        Store(tmp_path).close()
    assert [path.read_bytes()[0] for path in sorted(tmp_path.glob("*.damaged-*"))] == [1, 2, 6]


@pytest.mark.parametrize(
    "damage", ["layouts SET sensors = CAST(replace(sensors, 'door', x'ff') AS BLOB)", "chunks SET readings = 5"]
)
def test_recording_goes_on_past_a_damaged_row(tmp_path, damage):
    recording = Recording(tmp_path, RecordingSettings())
    recording.append((DOOR,), Readings.of([1], [0], [1]))
    with recording._db as database:
        database.execute(f"UPDATE {damage}")
    recording.close()
    recording = Recording(tmp_path, RecordingSettings())
    recording.append((DOOR,), Readings.of([2], [0], [0]))
    assert [time for piece in recording.in_bulk(0, NEVER) for time in piece.readings.time] == [2]


def test_a_year_of_nightly_retraining_does_not_crowd_out_the_readings(tmp_path):
    recording = Recording(tmp_path, RecordingSettings(keep=Duration(3 * 86400), max_mib=0.5))
    for day in range(365):
        sensors = tuple(Sensor(name=f"s{number}", usual=(0, day, 400)) for number in range(100))
        recording.append(sensors, Readings.of([day * DAY], [0], [day]))
    assert recording.read(0, NEVER, sensors).readings.value.tolist() == [361, 362, 363, 364]
