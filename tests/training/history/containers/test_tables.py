"""A table as people and spreadsheets save it gives the clean table's readings, or names what is wrong."""

import gzip
import io
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from edge_runtime.errors import KithError
from tests.training.history.reading import noted, rows, sensors, values, wide
from training.history.containers import delimited

A, B = "2026-03-14 12:00:00", "2026-03-14 12:01:00"
CLEAN = f"time,Küche,tür\n{A},1204.5,on\n{B},-3.25,off\n"
READINGS = [(A, "Küche", 1204.5), (A, "tür", 1), (B, "Küche", -3.25), (B, "tür", 0)]
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "code page": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "german": "Zeit;Küche;tür\n14.03.2026 12:00;1.204,5;ON\n14.03.2026 12:01;-3,25;OFF\n",
    "french": f"time;Küche;tür\n{A};1\u202f204,5;on\n{B};−3,25;off\n",
    "accountant": f'time,Küche,tür\n{A},"1,204.5",TRUE\n{B},(3.25),FALSE\n',
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles": f"Plant A\nDate,2026-03-20\n\n{CLEAN}",
    "units row": CLEAN.replace("tür\n", "tür\n,°C,\n"),
    "empty rows": CLEAN.replace("on\n", "on\n\n,,\n  \n") + ",,\n",
    "total row": CLEAN + "Total,1201.25,\n",
    "repeated header": CLEAN.replace("on\n", "on\ntime,Küche,tür\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaced quotes": f'"time", "Küche", "tür"\n"{A}", "1204.5", "on"\n"{B}", "-3.25", "off"\n',
    "reversed columns": f"tür,Küche,TIME\non,1204.5,{A}\noff,-3.25,{B}\n",
    "newest first": f"time,Küche,tür\n{B},-3.25,off\n{A},1204.5,on\n",
    "row numbers": f",time,Küche,tür\n0,{A},1204.5,on\n1,{B},-3.25,off\n",
    "row numbers from R": f'"date","Küche","tür"\n"1","{A}",1204.5,1\n"2","{B}",-3.25,0\n',
    "unnamed time": CLEAN.replace("time", ""),
    "date and time": "Date,Time,Küche,tür\n3/14/2026,12:00 PM,1204.5,on\n3/14/2026,12:01 PM,-3.25,off\n",
    "remarks": CLEAN.replace("tür\n", "tür,Remarks\n").replace("on\n", "on,checked\n"),
    "long": f"Tag Name,Timestamp,Value\nKüche,{A},1204.5\ntür,{A},OPEN\n Küche ,{B},-3.25\ntür,{B},CLOSE\n",
    "long, no header": f"{A},Küche,1204.5\n{A},tür,on\n{B},Küche,-3.25\n{B},tür,off\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_readings(read, form):
    assert rows(read(SAVED[form])) == READINGS


REFUSED = {
    "the file is empty": "",
    "no rows below": "time,a\n",
    "no row of column names": "a,b\n1,2\n",
    "have no names": f"{A},1,2\n{B},3,4\n",
    "line 4: more cells": f"time,a\n{A},1\n\n{B},1,5\n",
    "line 3: not valid CSV": f'time,a,b\n{A},1,2\n{B},"1"x"y,2\n{B},"1",2\n',
    "add a column `value`": f"time,sensor\n{A},a\n",
    "history.decimal=comma": f'time,a\n{A},"1,204"\n',
    "line 3: 'soon' is not a time": f"time,a\n{A},1\n" + "soon,2\n" * 9,
    "found no readings": f"time,a\n{A},\n",
    "damaged or cut short": gzip.compress(CLEAN.encode())[:-12],
    "Parquet file is damaged": b"PAR1 and no more",
    "not a workbook": b"PK\x03\x04 and no more",
    "this is not text": bytes(range(256)),
    "10,001 sensors": "time,sensor,value\n" + "".join(f"{A},s{number},1\n" for number in range(10_001)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(read, message):
    with pytest.raises(KithError, match=f"export1.*{message}"):
        read(REFUSED[message])


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(read):
    blank = bytes(65 * 2**20)
    with zipfile.ZipFile(workbook := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", blank)
    for content in (gzip.compress(blank, 4), workbook.getvalue()):
        with pytest.raises(KithError, match="200 times its size"):
            read(content)


def test_one_clear_number_settles_the_decimal_mark_for_the_file(read):
    assert values(read(f"time;a;b\n{A};1.204;47,597\n{B};998;0,5\n")) == [1204, 47.597, 998, 0.5]
    assert values(read(f'time,a,b\n{A},"1,204",47.597\n{B},998,0.5\n')) == [1204, 47.597, 998, 0.5]
    assert values(read(f"time;a\n{A};1,204\n", "history.decimal=comma")) == [1.204]


def test_units_in_cells_are_made_alike(read):
    loaded = read(wide(power=["1.02 kW", "980 W", "1.1kW", "3 °C"], heat=["20 °C", "68 °F", "21°C", "22 °C"]))
    assert values(loaded, "power") == [1020, 980, 1100, None]
    assert values(loaded, "heat") == [20, 20, 21, 22]
    assert [sensor.unit for sensor in loaded.history.sensors] == ["°C", "W"]
    assert noted(loaded, "1 value in '°C'")
    assert values(read(wide(power=["1.02 kW"]), "sensors.power.unit=W")) == [1020]


def test_text_and_markers_among_numbers_are_missing_and_reported(read):
    loaded = read(wide(flow=[3.1, "I/O Timeout", -9999, "inf", "about 3", 3.2]))
    assert values(loaded) == [3.1, None, None, None, None, 3.2]
    assert all(noted(loaded, text) for text in ("'I/O Timeout'", "-9999", "infinite"))


def test_group_names_above_tell_equal_columns_apart(read):
    loaded = read(f",hall,,attic,\ntime,temp,rh,temp,rh\n{A},1,2,3,4\n")
    assert {name: value for _, name, value in rows(loaded)} == {
        "hall/temp": 1,
        "hall/rh": 2,
        "attic/temp": 3,
        "attic/rh": 4,
    }


def test_a_row_per_device_gives_each_device_its_own_sensors(read):
    loaded = read(f"time,station,temp [°C]\n{A},north,1.5\n{A},south,7.5\n{B},north,2.5\n{B},south,8.5\n")
    assert values(loaded, "south/temp [°C]") == [7.5, 8.5]
    north = sensors(loaded)["north/temp [°C]"]
    assert (north.place, north.quantity, north.unit) == ("north", "temp", "°C")


def test_a_status_beside_one_value_is_no_sensor_name(read):
    assert list(sensors(read(f"time,status,value\n{A},idle,1.5\n{B},busy,2.5\n"))) == ["status", "value"]


def test_blocks_are_cut_between_rows_only(read, monkeypatch):
    text = wide(a=range(30), b=['"two\nlines"', "one"] * 15)
    whole = rows(read(text))
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 10)
    assert rows(read(text)) == whole
    assert len(whole) == 60


def test_a_workbook_keeps_every_digit_and_its_longest_sheet(read):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "dd.mm.yy hh:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        for name, count in (("Short", 1), ("Long", 2)):
            sheet = book.add_worksheet(name)
            sheet.write_row(2, 1, ["Time", "door", "strain"])
            for row, time in enumerate([A, B][:count]):
                sheet.write_row(3 + row, 1, [datetime.fromisoformat(time), not row, [1.234567e-11, "Bad Input"][row]])
    loaded = read(content.getvalue())
    assert rows(loaded) == [(A, "door", 1), (A, "strain", 1.234567e-11), (B, "door", 0), (B, "strain", None)]
    assert noted(loaded, "left out 'Short'")
    assert len(rows(read(content.getvalue(), "history.sheet=Short"))) == 2


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_keeps_its_types(read, zone):
    times = pl.Series([A, B]).str.to_datetime(time_unit="ns")
    times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else times
    frame = pl.DataFrame({"when": times, "Küche": [1204.5, -3.25], "tür": [True, False], "raw": [[1], [2]]})
    frame.write_parquet(content := io.BytesIO())
    assert rows(read(content.getvalue())) == READINGS


def test_settings_for_one_file_do_not_misread_another(read):
    files = ["Logged;a\n02/03/2026 10:00;1,204\n", f"time,a\n{A},20.125\n", "time,a\n04/13/2026,7\n"]
    loaded = read(files, "history.decimal=comma", "history.date_order=day", "history.time_column=Logged")
    assert [(time[:10], value) for time, _, value in rows(loaded)] == [
        ("2026-03-02", 1.204),
        (A[:10], 20.125),
        ("2026-04-13", 7),
    ]
