"""Each product's own export format."""

import json
import sqlite3
from contextlib import closing

import pytest

from edge_runtime.data.readings import REPORTED, RETAINED
from edge_runtime.errors import KithError
from tests.training.history.reading import clocks, instant, noted, rows, sensors, site, values
from training.history.read import read_history

NOON = instant("2026-03-14 12:00") // 10**6
HOME_ASSISTANT = """entity_id,state,last_changed,current_temperature,hvac_action
sensor.attic,11.123,2026-03-01T09:00:00.000Z
sensor.attic,11.456,2026-03-01T10:00:00.000Z
sensor.attic,12.5,2026-03-14T12:00:10.000Z
sensor.attic,unavailable,2026-03-14T12:05:00.000Z
sensor.attic,12.6,2026-03-14T13:00:00.000Z
sensor.tank,80,2026-03-14T12:00:00.000Z
binary_sensor.gate,on,2026-03-14T12:00:00.000Z
climate.hall,heat,2026-03-14T12:01:00.000Z,18.5,idle
"""


def test_home_assistants_download_without_its_hourly_means(read):
    loaded = read(HOME_ASSISTANT)
    assert values(loaded, "sensor.attic") == [12.5, None, 12.6]
    assert values(loaded, "sensor.tank") == [80]
    assert values(loaded, "climate.hall/current_temperature") == [18.5]
    assert sensors(loaded)["binary_sensor.gate"].kind == "state"
    assert noted(loaded, "dropped 2 hourly means")
    assert len(values(read(HOME_ASSISTANT, "history.hourly_means=true"), "sensor.attic")) == 5


def test_the_recorder_database_is_read_and_left_untouched(tmp_path):
    path = tmp_path / "home assistant?.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id);
            CREATE TABLE state_attributes (attributes_id INTEGER PRIMARY KEY, shared_attrs);
            CREATE TABLE states (state_id INTEGER PRIMARY KEY, metadata_id, attributes_id, state,
                last_updated_ts FLOAT, last_changed_ts FLOAT);
            INSERT INTO states_meta VALUES (1, 'sensor.gas'), (2, 'automation.lights');
            INSERT INTO state_attributes VALUES
                (1, '{{"unit_of_measurement": "m³", "state_class": "total_increasing"}}');
            INSERT INTO states VALUES (1, 1, 1, '7.5', {NOON}.25, NULL), (2, 1, 1, '7.5', {NOON + 9}, {NOON}.25),
                (3, 2, NULL, 'on', {NOON}, NULL), (4, 1, NULL, NULL, {NOON + 60}, NULL);
        """)
    before = path.read_bytes()
    loaded = read_history([path], site())
    assert rows(loaded) == [
        ("2026-03-14 12:00:00.250000", "sensor.gas", 7.5),
        ("2026-03-14 12:01:00", "sensor.gas", None),
    ]
    assert [(sensor.kind, sensor.unit) for sensor in loaded.history.sensors] == [("counter", "m³")]
    assert noted(loaded, "only attributes changed") and noted(loaded, "automation.lights")
    assert path.read_bytes() == before


def test_another_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE things (name)")
    with pytest.raises(KithError, match="recorder database"):
        read_history([tmp_path / "other.db"], site())


FLUX = """#group,false,false,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,
,result,table,_time,_value,_field,_measurement,line
,,0,2026-03-14T12:00:00Z,1.5,flow,pump,east
,,1,2026-03-14T12:00:00Z,2.5,flow,pump,west

#group,false,false,false,false,true,true,true,true
#datatype,string,long,dateTime:RFC3339,string,string,string,string,string
#default,_result,,,,,,,
,result,table,_time,_value,_field,_measurement,domain,entity_id
,,2,2026-03-14T12:01:00Z,on,state,state,switch,fan
,,3,2026-03-14T12:01:00Z,Fan,friendly_name_str,state,switch,fan
"""


@pytest.mark.parametrize("separator", ",;")
def test_influx_tables_with_different_columns(read, separator):
    found = rows(read(FLUX.replace(",", separator).replace("\n", "\r\n")))
    assert [row[1:] for row in found] == [("pump/east/flow", 1.5), ("pump/west/flow", 2.5), ("switch.fan", 1)]


@pytest.mark.parametrize(
    "text",
    [
        ",result,table,_time,_measurement,line,flow,rpm\n,_result,0,2026-03-14T12:00:00Z,pump,east,1.5,900\n",
        "time,flow,line,rpm,IOX::Measurement\n2026-03-14T12:00:00,1.5,east,900,pump\n",
        f"name,tags,time,flow,rpm\npump,line=east,{NOON}000000000,1.5,900\n",
    ],
)
def test_influx_with_a_column_per_field(read, text):
    noon = "2026-03-14 12:00:00"
    assert rows(read(text)) == [(noon, "pump/east/flow", 1.5), (noon, "pump/east/rpm", 900)]


def test_a_historians_bad_quality_is_missing(read):
    lines = [f"Line/Flow,{NOON + n}000,{n}.5,{quality},m3/h\n" for n, quality in enumerate([192, 0, 192])]
    loaded = read("tagpath,t_stamp,value,quality,units\n" + "".join(lines))
    assert values(loaded) == [0.5, None, 2.5]
    assert sensors(loaded)["Line/Flow"].unit == "m3/h"


def test_casas_text_with_typos_disorder_and_nested_activities(read):
    loaded = read(
        "2026-03-14 12:00:00.5\tM01\tON\n"
        "2026-03-14 12:01:00  M01 OF   Cook begin\n"
        "2026-03-14 12:03:00 M01 ON Phone end\n"
        "2026-03-14 12:02:00 D01 OPEN Phone begin\r\n"
        "2026-03-14 12:04:00 M01 ONF\n"
        "2026-03-14 12:04:30 M01\n"
        "2026-03-14 12:05:00 M01 OFF Cook end\n"
        "2026-03-14 12:06:00 T01 21.5 Sleep end\n"
    )
    assert values(loaded, "M01") == [1, 0, 1, 0]
    labels = loaded.labels
    found = [labels.names[label] for label in labels.at(loaded.history.readings.time)]
    assert found == ["Other", "Cook", "Phone", "Phone", "Cook", "Other"]
    assert all(noted(loaded, text) for text in ("line 6", "'OF'", "'ONF'", "1 activity mark"))


MESSAGES = [(NOON, 1, "zigbee2mqtt/Gate", '{"contact":true}'), (NOON + 60, 0, "zigbee2mqtt/Gate", '{"contact":false}')]
AS_HEX = "".join(f"{time}.0\t{kept}\t{topic}\t{payload.encode().hex()}\n" for time, kept, topic, payload in MESSAGES)
AS_JSON = "".join(
    json.dumps({"tst": f"2026-03-14T13:0{n}:00.000000Z+0100", "topic": topic, "retain": kept, "payload": payload})
    + "\n"
    for n, (_, kept, topic, payload) in enumerate(MESSAGES)
)


@pytest.mark.parametrize("text", [AS_HEX, AS_JSON])
def test_a_capture_is_decoded_as_the_gateway_would(read, text):
    loaded = read(text + text[:9])
    assert (clocks(loaded), values(loaded, "Gate/contact")) == (["12:00", "12:01"], [0, 1])
    assert loaded.history.readings.origin.tolist() == [RETAINED, REPORTED]
    assert sensors(loaded)["Gate/contact"].source.topic == "zigbee2mqtt/Gate"
    assert noted(loaded, "line 3")


def test_a_capture_without_times_says_how_to_make_one(read):
    with pytest.raises(KithError, match="no times; capture with"):
        read('zigbee2mqtt/Gate {"contact":true,"battery":90}\nshed/heat 20.5\n')


def test_a_capture_of_a_topic_with_one_level(read):
    assert values(read(f"{NOON}\t0\tplc\t{json.dumps({'flow': 2.5}).encode().hex()} \n")) == [2.5]
