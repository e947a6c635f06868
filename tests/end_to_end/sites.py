"""A simulated Zigbee2MQTT home and a simulated Sparkplug B node. Each reports once a second from its own thread."""

import math
import random
import threading
import time
from pathlib import Path

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.times import SECOND, iso
from tests.support.live import wait_for
from tests.support.wire import encoded, expose, session, sparkplug, zigbee_device

BACKLOG_S = 900


def wave(second, name, middle, swing):
    """Every sensor follows one slow load, with noise of its own."""
    load = math.sin(second / 19) + 0.5 * math.sin(second / 7.3)
    return round(middle + swing * (load + random.Random(f"{name} {second}").gauss(0, 0.03)), 3)


class SimulatedSite:
    def __init__(self, url):
        self.connection = Connection(BrokerSettings(url=url), self.on_message)
        self.fault = 0.0
        self.started = int(time.time())
        self.lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self.connection.__enter__()
        self.announce()
        self.connection.flush()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self.connection.close()

    def send(self, topic, payload, retain=False):
        self.connection.publish(topic, encoded(payload), int(retain), retain)

    def send_backlog(self):
        """Stands in for the weeks that a gateway would record: a quarter of an hour, under its own times."""
        with self.lock:
            now = int(time.time())
            for second in range(now - BACKLOG_S, now):
                self.report(second, late=True)

    def on_message(self, message):
        pass

    def _run(self):
        while not self._stopping.wait(1.05 - time.time() % 1):
            with self.lock:
                self.report(int(time.time()), late=False)


ROOMS = {"kitchen_climate": 21, "study_climate": 19, "upstairs/Küche climate": 18}


class Home(SimulatedSite):
    faulty, too_high = "study_climate/temperature", 23

    def announce(self):
        climate = expose("temperature", unit="°C"), expose("humidity", unit="%")
        devices = [zigbee_device(room, *climate) for room in ROOMS]
        devices.append(zigbee_device("Back door", expose("contact", "binary", value_on=False, value_off=True)))
        self.send("zigbee2mqtt/bridge/devices", devices, retain=True)
        self.send("zigbee2mqtt/bridge/state", {"state": "online"}, retain=True)

    def report(self, second, late):
        stamp = {"last_seen": iso(second * SECOND), "linkquality": 120}
        for room, values in self._climate(second).items():
            self.send(f"zigbee2mqtt/{room}", values | stamp)
        if late and second % 100 in (0, 5):
            self.send("zigbee2mqtt/Back door", {"contact": second % 100 == 5} | stamp)

    def export(self, path: Path):
        """Home Assistant's CSV of the ten minutes before the backlog."""
        seconds = range(self.started - BACKLOG_S - 600, self.started - BACKLOG_S)
        rows = [
            (f"sensor.{entity}_{key}", self._climate(second)[room][key], second)
            for room, entity in zip(ROOMS, ("kitchen_climate", "study_climate", "upstairs_kuche_climate"), strict=True)
            for key in ("temperature", "humidity")
            for second in seconds
        ]
        door = [second for second in seconds if second % 100 in (0, 5)]
        rows += [("binary_sensor.back_door_contact", "off" if second % 100 else "on", second) for second in door]
        lines = [f"{entity},{value},{iso(second * SECOND)}" for entity, value, second in rows]
        path.write_text("\n".join(["entity_id,state,last_changed", *lines]))

    def _climate(self, second):
        return {
            room: {
                "temperature": wave(second, room, middle, 1) + self.fault * (room == "study_climate"),
                "humidity": wave(second, room + "%", 50, -4),
            }
            for room, middle in ROOMS.items()
        }


TAGS = {"Motor/Temp": (61, 1, "°C"), "Motor/Current": (12, 2, "A"), "Flow": (40, 6, "m³/h"), "Head": (-30, 4, "m")}


class Plant(SimulatedSite):
    faulty, too_high = "Pump1/Motor/Temp", 65
    births = 0

    def send_backlog(self):
        wait_for(lambda: self.births >= 3, "the birth that the gateway asks for")
        super().send_backlog()

    def announce(self):
        self.connection.subscribe("spBv1.0/PlantA/NCMD/Edge1")
        self._give_birth()

    def on_message(self, message):
        if [(m.name, m.boolean_value) for m in schema.Payload.FromString(message.payload).metrics] == [
            ("Node Control/Rebirth", True)
        ]:
            with self.lock:
                self._give_birth()

    def report(self, second, late):
        for pump in (1, 2):
            stamp = {"timestamp": second * 1000, "is_historical": late}
            self._send(f"DDATA/Edge1/Pump{pump}", [metric | stamp for metric in self._metrics(pump, second)])

    def _give_birth(self):
        self.births, self._seq = self.births + 1, 0
        self._send("NBIRTH/Edge1", [session(0), {"name": "Node Control/Rebirth", "datatype": schema.BOOLEAN}])
        for pump in (1, 2):
            metrics = self._metrics(pump, int(time.time()))
            for metric, (name, (_, _, unit)) in zip(metrics, TAGS.items(), strict=True):
                described = {"keys": ["engUnit"], "values": [{"type": schema.STRING, "string_value": unit}]}
                metric |= {"name": name, "datatype": schema.FLOAT, "properties": described}
            running = {"name": "Running", "alias": 10 * pump + 9, "datatype": schema.BOOLEAN, "boolean_value": True}
            self._send(f"DBIRTH/Edge1/Pump{pump}", [*metrics, running])

    def _metrics(self, pump, second):
        values = [wave(second, f"{pump}{name}", middle, swing) for name, (middle, swing, _) in TAGS.items()]
        values[0] += self.fault * (pump == 1)
        return [{"alias": 10 * pump + alias, "float_value": value} for alias, value in enumerate(values)]

    def _send(self, tail, metrics):
        self.send(f"spBv1.0/PlantA/{tail}", sparkplug(*metrics, seq=self._seq, timestamp=time.time_ns() // 10**6))
        self._seq = (self._seq + 1) % 256
