"""The tables of docs/methods/payloads.md, on made-up messages. Times are CPU time, the best of three.

python -m benchmarks.payloads decode   the gateway's cost per message, and of the worst payloads that it accepts
python -m benchmarks.payloads init     from messages and history names to the text of site.toml
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.decoder import Decoder, PayloadError
from edge_runtime.payloads.errors import MAX_SPARKPLUG_ITEMS, MAX_TEXT_BYTES
from edge_runtime.times import SECOND
from training.config.site import Site
from training.discover.drafting import make_draft, survey_brokers

EPOCH = 1_773_140_400
NOW = EPOCH * SECOND
DDATA = "spBv1.0/g/DDATA/n/d"


def best(job: Callable[[], object]) -> float:
    def once() -> float:
        started = time.process_time()
        job()
        return time.process_time() - started

    return min(once() for _ in range(3))


def sensors(topic: str, fields: list[str], **source: Any) -> list[Sensor]:
    return [Sensor(name=field, source=Source(topic=topic, field=field, **source)) for field in fields]


def metrics(count: int, born: bool) -> bytes:
    tags = [{"alias": tag, "float_value": 1.5, "timestamp": EPOCH * 1000} for tag in range(count)]
    names = [{"name": f"t{tag}", "datatype": schema.FLOAT} if born else {} for tag in range(count)]
    return schema.Payload(metrics=[tag | name for tag, name in zip(tags, names, strict=True)]).SerializeToString()


def cost(listed: list[Sensor], topic: str, payload: bytes, repeats: int) -> tuple[float, int]:
    """Seconds per message, with the readings taken in batches of a hundred messages, and readings per message."""
    decoder = Decoder(listed)
    if topic == DDATA:
        decoder.decode(DDATA.replace("DDATA", "DBIRTH"), metrics(len(listed), born=True), False, NOW)
        decoder.take()

    def once() -> int:
        with suppress(PayloadError):
            decoder.decode(topic, payload, False, NOW)
        return len(decoder.take())

    def batches() -> None:
        for _ in range(repeats // 100):
            for _ in range(100):
                decoder.decode(topic, payload, False, NOW)
            decoder.take()

    return best(batches) / repeats if repeats > 1 else best(once), once()


def decode() -> None:
    def encoded(message: object) -> bytes:
        return json.dumps(message).encode()

    plain = [Sensor(name="a")]
    switch = [Sensor(name="a", kind="state")]
    zigbee = encoded({"temperature": 20.4, "humidity": 47.5, "battery": 88, "linkquality": 120})
    listed = [
        Sensor(name=str(n), source=Source(topic="t", each="v", field="v", match={"id": f"t{n}"})) for n in range(1000)
    ]
    line = sensors("t", ["m,k=v.a", "m,k=v.b"], format="line")
    senml = sensors("t", ["d:a", "d:b"], format="senml")
    tags = [f"t{tag}" for tag in range(1000)]
    ordinary = {
        "`ON`": (switch, "sensors/a", b"ON", 50_000),
        "`21.5`": (plain, "sensors/a", b"21.5", 50_000),
        "A value with its time": (plain, "sensors/a", encoded({"value": 21.5, "time": "2026-03-10T10:59:59Z"}), 20_000),
        "Zigbee2MQTT": (sensors("t", ["temperature", "humidity"], time="last_seen"), "t", zigbee, 20_000),
        "Line protocol": (line, "t", b"m,k=v a=1.5,b=3i 1773140400000000000\n", 5000),
        "SenML": (senml, "t", encoded([{"bn": "d:", "bt": EPOCH, "n": "a", "v": 1}, {"n": "b", "v": 2}]), 5000),
        "A JSON list of tags": (listed, "t", encoded({"v": [{"id": tag, "v": 1.5} for tag in tags]}), 100),
        "Sparkplug B, one tag": (sensors(DDATA, tags[:1]), DDATA, metrics(1, born=False), 5000),
        "Sparkplug B, a whole device": (sensors(DDATA, tags), DDATA, metrics(1000, born=False), 100),
    }
    print("| Message | Readings | µs per message |\n|---|---|---|")
    for title, case in ordinary.items():
        seconds, readings = cost(*case)
        print(f"| {title} | {readings:,} | {1e6 * seconds:,.1f} |")
    room = MAX_TEXT_BYTES - 20
    worst = {
        "empty records": (listed, "t", b'{"v":[' + b"{}," * (room // 3) + b"{}]}"),
        "brackets": (listed, "t", b"[" * room),
        "short lines": (line, "t", b"m a=1\n" * (room // 6)),
        "open quotes": (line, "t", b'm a="\n' * (room // 6)),
        "SenML records": (senml, "t", b"[" + b'{"v":1},' * (room // 8) + b"{}]"),
        "Sparkplug metrics": (sensors(DDATA, tags[:1]), DDATA, b"\x12\x04\x10\x00\x50\x01" * MAX_SPARKPLUG_ITEMS),
    }
    print("\n| A payload full of | ms |\n|---|---|")
    for title, (listed, topic, payload) in worst.items():
        print(f"| {title} | {1e3 * cost(listed, topic, payload, 1)[0]:,.0f} |")


def init() -> None:
    def draft(messages: list[Message], history: list[Sensor]) -> int:
        drafted = make_draft(site, [Path("history.csv")], history, survey_brokers({"": messages}, False), Path(), False)
        drafted.text()
        return len(drafted.matches)

    site = Site.load()
    names = [f"{part}/{what}" for part in ("Motor", "Inlet", "Outlet", "Seal", "Bearing") for what in ("Temp", "Flow")]
    birth = schema.Payload(metrics=[{"name": name, "datatype": schema.FLOAT, "float_value": 2} for name in names])
    print("| Tags | Matched | Seconds |\n|---|---|---|")
    for pumps in (30, 100, 1000):
        messages = [Message(NOW, f"spBv1.0/g/DBIRTH/n/Pump{n}", birth.SerializeToString(), False) for n in range(pumps)]
        history = [
            Sensor(name=f"G.PUMP_{n:03}.{name.upper().replace('/', '_')}.PV") for n in range(pumps) for name in names
        ]
        print(f"| {len(history):,} | {draft(messages, history):,} | {best(partial(draft, messages, history)):.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["decode", "init"])
    {"decode": decode, "init": init}[parser.parse_args().table]()
