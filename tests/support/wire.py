"""Messages as devices send them, and a decoder that answers in plain tuples."""

import json

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.decoder import Decoder
from edge_runtime.times import SECOND

NOW = 1_773_140_400 * SECOND


def encoded(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def sensor(name, topic, kind="measurement", categories=(), max_age=None, **source):
    return Sensor(name=name, kind=kind, categories=categories, max_age=max_age, source=Source(topic=topic, **source))


class Wire:
    def __init__(self, *sensors, **options):
        self.sensors, self.decoder = sensors, Decoder(sensors, **options)

    def send(self, topic, payload, at=0, retained=False):
        """(name, value or None, seconds from NOW, origin) of each reading."""
        self.decoder.decode(topic, encoded(payload), retained, NOW + round(at * SECOND))
        return self.taken()

    def taken(self):
        found = self.decoder.take()
        rows = zip(*(each.tolist() for each in (found.sensor, found.value, found.time, found.origin)), strict=True)
        return [
            (self.sensors[index].name, value if value == value else None, (time - NOW) / SECOND, origin)
            for index, value, time, origin in rows
        ]

    def values(self, topic, payload, **when):
        return {name: value for name, value, _, _ in self.send(topic, payload, **when)}


def sparkplug(*metrics, seq=None, timestamp=NOW // 1000):
    """Each metric is a dict of its protobuf fields."""
    return schema.Payload(metrics=metrics, seq=seq, timestamp=timestamp).SerializeToString()


def session(number):
    return {"name": "bdSeq", "datatype": schema.INT64, "long_value": number}


def expose(name, kind="numeric", access=1, **more):
    """An entry of a Zigbee2MQTT device's `exposes`."""
    return {"type": kind, "name": name, "property": name, "access": access, **more}


def zigbee_device(name, *exposes):
    diagnostics = expose("linkquality", unit="lqi", category="diagnostic"), expose("battery", unit="%")
    return {"friendly_name": name, "type": "EndDevice", "definition": {"exposes": [*exposes, *diagnostics]}}
