import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.data.sensors import Sensor
from tests.training.report.test_findings import site
from training.report.drawing import MOST_POINTS, Pen, bar_marker
from training.report.pictures.choosing import of_every_kind
from training.report.short_names import short_names

WORDS = st.sampled_from(["sensor", "temperature", "humidity", "living_room", "2", "0x00158d0004a1b2c3d4e5f60718293a4b"])


def test_a_long_line_is_thinned_and_keeps_its_peaks_and_gaps():
    history = site(np.s_[5000:5100], np.inf).history
    history.readings.value[[778, 20_000]] = 99, -99
    drawn = np.array(Pen("UTC").readings("", history, 0)["y"])
    assert len(drawn) <= 2 * MOST_POINTS + 1
    assert (np.nanmax(drawn), np.nanmin(drawn), np.isnan(drawn).sum()) == (99, -99, 1)


def test_a_band_does_not_bridge_a_gap():
    band = Pen("UTC").band("", range(5), [0, 1, np.nan, 3, 4], [5, 6, np.nan, 8, 9], "#000000")
    np.testing.assert_equal(band["y"], [0, 1, 6, 5, np.nan, 3, 4, 9, 8, np.nan])


def test_no_two_of_many_activities_look_the_same():
    assert len({str(bar_marker(number)) for number in range(60)}) == 60


def test_a_label_keeps_the_words_that_tell_sensors_apart():
    pairs = [(room, quantity) for room in ("attic", "cellar") for quantity in ("temperature", "humidity")]
    labels = short_names(f"sensor.{room}_temperature_and_humidity_sensor_{quantity}" for room, quantity in pairs)
    assert all(
        room in label and label.endswith(quantity) for label, (room, quantity) in zip(labels, pairs, strict=True)
    )
    assert short_names(["hall/door", "hall/motion"]) == ["hall/door", "hall/motion"]


@given(st.lists(st.lists(WORDS, min_size=1, max_size=9).map("_".join), unique=True, max_size=20))
def test_no_two_names_get_one_label(names):
    labels = short_names(names)
    assert len(set(labels)) == len(names)
    assert all(len(label) <= 31 for label in labels)


def test_the_first_sensors_of_a_picture_are_of_every_kind():
    named = [Sensor(name=f"s{n}", quantity="humidity" if n < 30 else "temperature") for n in range(60)]
    unnamed = [Sensor(name=f"s{n}", usual=(0, 45 if n < 30 else 20, 99)) for n in range(60)]
    assert of_every_kind(named, range(60))[:4] == of_every_kind(unnamed, range(60))[:4] == [0, 30, 1, 31]
