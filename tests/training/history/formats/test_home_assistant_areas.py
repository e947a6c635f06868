import json
import sqlite3
from contextlib import closing

from training.config.site import Site
from training.history.read import read_history

REGISTRIES = {
    "area": {"areas": [{"id": "a", "name": "Küche", "aliases": []}, {"id": "b", "name": "Bad"}]},
    "device": {"devices": [{"id": "d", "area_id": "a", "name": None}], "deleted_devices": []},
    "entity": {
        "entities": [
            {"entity_id": "binary_sensor.one", "device_id": "d", "area_id": None},
            {"entity_id": "binary_sensor.two", "device_id": "d", "area_id": "b"},
            {"entity_id": "binary_sensor.unplaced", "device_id": None, "area_id": None},
        ]
    },
}


def test_areas_come_from_the_registries_beside_the_database_and_broken_ones_are_told(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "home-assistant_v2.db")) as database:
        database.executescript("""
            CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id);
            CREATE TABLE state_attributes (attributes_id INTEGER PRIMARY KEY, shared_attrs);
            CREATE TABLE states (state_id INTEGER PRIMARY KEY, metadata_id, attributes_id, state,
                last_updated_ts FLOAT, last_changed_ts FLOAT);
            INSERT INTO states_meta (entity_id)
                VALUES ('binary_sensor.one'), ('binary_sensor.two'), ('binary_sensor.unplaced');
            INSERT INTO state_attributes VALUES (1, '{"device_class": "motion"}');
            INSERT INTO states SELECT metadata_id, metadata_id, 1, 'on', 1773489600, NULL FROM states_meta;
        """)
    (storage := tmp_path / ".storage").mkdir()
    for kind, data in REGISTRIES.items():
        (storage / f"core.{kind}_registry").write_text(json.dumps({"version": 1, "data": data}))
    site = Site.load()
    sensors = read_history([path], site).history.sensors
    assert [sensor.place for sensor in sensors] == ["Küche", "Bad", ""]
    assert [role.room for role in site.roles(sensors).values()] == ["kitchen", "bathroom"]
    (storage / "core.device_registry").write_text("{")
    assert any("took no areas" in note for note in read_history([path], site).notes)
