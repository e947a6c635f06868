import pytest

from edge_runtime.data.units import conversion, is_unit


@pytest.mark.parametrize(
    ("value", "given", "wanted", "expected"),
    [
        (68, "°F", "°C", 20),
        (20, "Deg C", "F", 68),
        (293.15, "K", "Cel", 20),
        (1.25, "GiB", "MiB", 1280),
        (8, "Mb/s", "MB/s", 1),
        (6, "m³/h", "L/min", 100),
        (10, "mph", "km/h", 16.09344),
        (1.013, "bar", "hPa", 1013),
        (3.6, "MJ", "kWh", 1),
        (1.5, "K", "", 1500),
    ],
)
def test_conversions(value, given, wanted, expected):
    scale, offset = conversion(given, wanted)
    assert value * scale + offset == pytest.approx(expected)


@pytest.mark.parametrize(("given", "wanted"), [("kWh", "m³"), ("W", "Wh"), ("m/s", "m"), ("°C", ""), ("%", "ppm")])
def test_units_of_two_quantities_have_none(given, wanted):
    assert conversion(given, wanted) is None


def test_what_is_a_unit():
    assert all(map(is_unit, ["µg/m³", "W/m²", "degF", "%RH"]))
    assert not any(map(is_unit, ["", "Avg", "/", "c"]))
