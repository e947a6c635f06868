"""`kith fill` gives a table back as it came. Each case is the output: `+` marks a new row, and [..] a filled cell."""

import re
from textwrap import dedent

import pytest

from tests.support.commands import kith

TABLES = {
    "a row per device": """
        time,device,temperature,door,note
        2026-03-14 12:00:01,attic,10,OPEN,new battery
        2026-03-14 12:00:30,cellar,5,CLOSED,
        2026-03-14 12:01:01,attic,[11],[OPEN],
        2026-03-14 12:01:30,cellar,5,CLOSED,
        2026-03-14 12:02:01,attic,12,OPEN,
        +2026-03-14 12:02:30,cellar,5,CLOSED,
        2026-03-14 12:03:01,attic,13,CLOSED,
        2026-03-14 12:03:30,cellar,5,OPEN,
        2026-03-14 12:04:01,attic,14,CLOSED,
        2026-03-14 12:04:30,cellar,5,OPEN,
        2026-03-14 12:05:01,attic,15,CLOSED,
    """,
    "a historian's, a tag after another": """
        Id;Tag Name;Room;Timestamp;Value;Quality;Unit
        1;TT1;hall;14.03.2026 12:00;-1 204,50;Good;Pa
        2;TT1;hall;14.03.2026 12:01;[-1203,5|0];[|Bad];Pa
        3;TT1;hall;14.03.2026 12:02;-1202,5;Good;Pa
        +;TT1;hall;14.03.2026 12:03;-1201,5;;Pa
        4;TT1;hall;14.03.2026 12:04;-1200,5;Good;Pa
        5;TT1;hall;14.03.2026 12:05;-1200,5;Good;Pa
        6;Spare;shed;14.03.2026 12:00;;Good;
    """,
    "place and quantity apart, newest first": """
        ts,room,sensor,value
        1773489900000,hall,t,5
        1773489900000,shed,t,1
        1773489840000,hall,t,5
        +1773489780000,hall,t,4
        1773489720000,hall,t,3
        1773489660000,hall,t,2
        1773489600000,hall,t,1
    """,
    "Home Assistant's download": """
        entity_id,state,last_changed,current_temperature
        sensor.t,19.25,2026-03-14T10:00:00.000Z,
        sensor.t,19.75,2026-03-14T11:00:00.000Z,
        sensor.t,20,2026-03-14T12:00:07.120Z,
        sensor.t,[20|unavailable],2026-03-14T12:01:00.500Z,
        +sensor.t,20,2026-03-14T12:02:00.500Z,
        sensor.t,20,2026-03-14T12:03:00.000Z,
        climate.hall,heat,2026-03-14T12:00:00.300Z,18
        climate.hall,[heat|unavailable],2026-03-14T12:01:00.300Z,
        +climate.hall,heat,2026-03-14T12:02:00.300Z,
        climate.hall,eco,2026-03-14T12:03:00.300Z,19
    """,
    "kith convert's": """
        time,sensor,value,category,retained
        2026-03-14T12:00:00Z,mode,1,eco,1
        2026-03-14T12:01:00Z,mode,[1],[eco],[|0]
        2026-03-14T12:02:00Z,mode,0,away,0
    """,
    "a logger's, with units and rows out of order": """
        Date,Time,flow,power
        ,,m³/h,kW
        14-Mar-26,12:00 PM,1,1 kW
        14-Mar-26,12:02 PM,3,3 kW
        +14-Mar-26,12:03 PM,4,4 kW
        14-Mar-26,12:01 PM,[2],[2 kW]
        14-Mar-26,12:04 PM,5,5 kW
        14-Mar-26,12:05 PM,6,6 kW
        14-Mar-26,12:06 PM,7,7 kW
    """,
    "an offset in each time": """
        time,t
        2026-03-14T12:00:00-05:00,1
        2026-03-14T12:01:00-05:00,2
        +2026-03-14T12:02:00-05:00,3
        2026-03-14T12:03:00-05:00,4
        2026-03-14T12:04:00-05:00,5
    """,
    "an offset in the column's name": """
        "Date Time, GMT-05:00",t
        03/14/2026 12:00:00,1
        03/14/2026 12:01:00,2
        +03/14/2026 12:02:00,3
        03/14/2026 12:03:00,4
        03/14/2026 12:04:00,5
    """,
}
CELL = re.compile(r"\[([^|\]]*)\|?([^\]]*)\]")


def fill(folder, *texts):
    paths = [folder / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    settings = "--set", "site.timezone=Europe/Berlin", "--set", "site.step=1m"
    said = kith("fill", *paths, "-o", folder / "out.csv", *settings).stderr
    return (folder / "out.csv").read_text().splitlines(), said


@pytest.mark.parametrize("name", TABLES)
def test_a_table_comes_back_in_its_own_layout(tmp_path, name):
    lines = dedent(TABLES[name]).strip().splitlines()
    given = "".join(CELL.sub(r"\2", line) + "\n" for line in lines if not line.startswith("+"))
    assert fill(tmp_path, given)[0] == [CELL.sub(r"\1", line.removeprefix("+")) for line in lines]


def test_overlapping_files_become_one_and_no_measured_value_is_lost(tmp_path):
    rows = [f"2026-03-14 12:0{minute},{minute},{2 * minute}" for minute in range(6)]
    early, late = [*rows[:3], "2026-03-14 12:03,3,"], rows[2:]
    out, _ = fill(tmp_path, *("\n".join(["time,a,b", *part]) for part in (early, late)))
    assert out == ["time,a,b", *early, *rows[3:]]


def test_unlike_files_become_a_long_one_and_the_user_is_told(tmp_path):
    out, said = fill(tmp_path, "time,a\n2026-03-14 12:00,1\n", "time,b\n2026-03-14 12:00,2\n")
    assert out == ["time,sensor,value", "2026-03-14T11:00:00Z,a,1", "2026-03-14T11:00:00Z,b,2"]
    assert "Wrote time,sensor,value" in said


def test_times_whose_spelling_cannot_be_copied_all_become_iso(tmp_path):
    days = [f"{46095 + hour / 24:.6f},{hour}" for hour in (0, 3, 6, 12, 15)]
    out, _ = fill(tmp_path, "\n".join(["time,t", *days]))
    assert out[1:] == [f"2026-03-14 {hour:02}:00:00,{hour}" for hour in range(0, 18, 3)]
