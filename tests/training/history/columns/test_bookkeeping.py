"""What is about the file or its logger makes no sensor."""

import pytest

from tests.training.history.reading import START, lines, noted, sensors

JUNK = {
    "entry_id": lambda t, n: 7001 + n,
    "RECORD": lambda t, n: n + (n > 8),
    "Lfd. Nr.": lambda t, n: 10 - n,
    "site_no": lambda t, n: "09999901",
    "uuid": lambda t, n: f"x{n * 7}f",
    "Latitude (y)": lambda t, n: 48.5,
    "firmware": lambda t, n: 7.02,
    "agency": lambda t, n: "USGS",
    "End": lambda t, n: t.replace(minute=59),
    "To": lambda t, n: f"{t:%H}:59",
    "logged": lambda t, n: int(START.timestamp()) + 1800 * n + 2,
    "Elapsed time": lambda t, n: n / 2,
    "hour": lambda t, n: t.hour,
    "status": lambda t, n: '"101,102,103"' * (n > 7),
}


@pytest.mark.parametrize("name", JUNK)
def test_junk_is_left_out_with_a_note_unless_the_config_has_it(read, name):
    text = lines(f"time,t,{name}", lambda t, n: f"{t},{n % 3}.5,{JUNK[name](t, n)}")
    loaded = read(text)
    assert list(sensors(loaded)) == ["t"]
    assert noted(loaded, f"left out the column {name!r}")
    assert name in sensors(read(text, f'sensors."{name}".unit=""'))


def test_readings_that_look_like_it_are_kept(read):
    header = "time,setpoint,door,Id,run time,altitude,total,pulses"
    loaded = read(lines(header, lambda t, n: f"{t},21,closed,0.{n},{n // 3},{100 + n % 2},{20260101 + 3 * n},{n}"))
    assert set(sensors(loaded)) == set(header.split(",")[1:])
    assert noted(loaded, "CHECK: 'pulses' rises by 1")
