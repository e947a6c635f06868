"""A value's stated quality and unit are obeyed."""

import pytest

from tests.support.commands import kith
from tests.training.history.reading import lines, noted, sensors, values, wide


def marked(header, good, bad):
    return lines(header, lambda t, n: f"{t},{n}.5,{bad if n == 1 else good}", 5)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Status", "{ok}", '"{down,stale}"'),
        ("Quality", "Good", "Bad_NotConnected"),
        ("quality", 192, 24),
        ("t_qual", "NULL", 2),
        ("t Flag", "", "E"),
        ("t_QC", 1, 4),
        ("t_qc", 0, 2),
        ("Validity", 1, 0),
        ("valid", "true", "false"),
    ],
)
def test_a_value_marked_bad_is_missing(read, name, good, bad):
    loaded = read(marked(f"time,t,{name}", good, bad))
    assert list(sensors(loaded)) == ["t"]
    assert values(loaded) == [0.5, None, 2.5, 3.5, 4.5]
    assert noted(loaded, f"1 value of 't' as missing, as {name!r} marks")


@pytest.mark.parametrize(
    ("name", "usual", "other"), [("Status", "{ok}", "{alarm}"), ("t_cd", "A", "P"), ("QN_9", 3, 1)]
)
def test_other_marks_cost_no_value(read, name, usual, other):
    assert values(read(marked(f"time,t,{name}", usual, other))) == [0.5, 1.5, 2.5, 3.5, 4.5]


def test_the_user_has_the_last_word_on_a_mark(read):
    assert None not in values(read(marked("time,t,t_qual", "", 10), 'history.good_marks=["10"]'))
    assert None in values(read(marked("time,t,t_cd", "A", "P"), 'history.bad_marks=["P"]'))
    assert "t_qual" in sensors(read(marked("time,t,t_qual", "", 10), "sensors.t_qual.kind=measurement"))


def test_each_value_has_its_own_status(read):
    loaded = read(lines("time,a,Status,b,Status", lambda t, n: f"{t},1.5,{('Good', 'Bad')[n]},2.5,Good", 2))
    assert (values(loaded, "a"), values(loaded, "b")) == ([1.5, None], [2.5, 2.5])


def test_readings_with_such_names_stay_sensors(read):
    columns = {"t": [1.5, 2.5], "flow": [3, 4], "status": ["ok", "fault"], "air_quality": [1, 2], "Q": [0, 7]}
    loaded = read(wide(**columns))
    assert set(sensors(loaded)) == set(columns)
    assert None not in values(loaded)


def test_an_estimate_loses_the_mark_of_the_value_that_it_replaces(read, tmp_path):
    text = lines("time,a,a_qc,b,b_qc", lambda t, n: f"{t},{-58 if n == 2 else 1.5},{4 if n == 2 else 1},2.5,1", 6)
    kith("fill", read.file(text), "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text.replace("-58,4", "1.5,")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,temp,unit", "{},{},{}"),
        ("time,temp,rh,units", "{},{},50,{}"),
        ("time,rh,temp,TempUnit", "{},50,{},{}"),
        ("time,sensor,value,unit", "{},temp,{},{}"),
    ],
)
def test_a_unit_that_changes_is_converted_to_the_newest(read, header, row):
    loaded = read(lines(header, lambda t, n: row.format(t, *[(68, "F"), (69.8, "°F"), (21.5, "C")][n]), 3))
    assert (values(loaded, "temp"), sensors(loaded)["temp"].unit) == ([20, 21, 21.5], "°C")
    assert noted(loaded, "converted values from °F to °C")


def test_a_unit_that_differs_between_files_or_from_the_bundle_s_is_converted(read):
    old, new = "time,t\n,Deg F\n2026-03-14 10:00,68\n", "time,t\n,°C\n2026-03-15 10:00,21\n"
    assert values(read([new, old])) == [20, 21]
    assert values(read(old, known=read(new).history.sensors)) == [20]
    assert values(read(new, "sensors.t.unit=°F")) == [69.8]


def test_home_assistant_s_units_in_influxdb(read):
    rows = [
        f",2026-03-14T12:0{n}:00Z,{value},value,{unit},sensor,t\n"
        for n, (value, unit) in enumerate([(2, "kW"), (900, "W")])
    ]
    assert values(read(",_time,_value,_field,_measurement,domain,entity_id\n" + "".join(rows))) == [2000, 900]


def test_a_tag_s_name_above_its_value_and_status(read):
    loaded = read(
        lines(",FT1,,FT2,\ntime,Value,Status,Value,Status", lambda t, n: f"{t},1.5,Bad,2.5,Good", 1)
        + "2026-03-15,1,Good,2,Good"
    )
    assert (values(loaded, "FT1/Value"), values(loaded, "FT2/Value")) == ([None, 1], [2.5, 2])
