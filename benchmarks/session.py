"""Whether readings are lost when the gateway's connection is cut again and again, often just after it was made.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.session
"""

import random
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from tests.edge_runtime.mqtt.links import Served
from tests.support.live import Live

CUTS = 50
PER_SECOND = 200
TOPICS = [f"sensors/tag{number}" for number in range(100)]
LONGEST_S = 0.4
"""Of a connection, and of an outage."""


def flow(url: str, stop: threading.Event, sent: list[int]) -> None:
    with Connection(BrokerSettings(url=url)) as connection:
        while not stop.wait(1 / PER_SECOND):
            connection.publish(TOPICS[len(sent) % len(TOPICS)], str(len(sent)))
            sent.append(len(sent))


def measure(live: Live, protocol: str, filters: list[str]) -> None:
    url = live.new_broker("max_queued_messages 1000").url
    Served(url, filters, live.folder, protocol=protocol).settle().link.close()
    rng = random.Random(0)
    stop = threading.Event()
    sent: list[int] = []
    heard = []
    (thread := threading.Thread(target=flow, args=(url, stop, sent), daemon=True)).start()
    for _ in range(CUTS):
        served = Served(url, filters, live.folder, protocol=protocol)
        served.until(lambda served=served: served.link.client)
        served.serve(rng.uniform(0, LONGEST_S))
        served.cut()
        heard += served.heard
        time.sleep(rng.uniform(0, LONGEST_S))
    stop.set()
    thread.join()
    heard += Served(url, filters, live.folder, protocol=protocol).settle().heard
    lost = len(sent) - len(set(heard))
    repeated = len(heard) - len(set(heard))
    print(f"MQTT {protocol}, filters: {len(filters)}; sent {len(sent):,}, lost {lost}, repeated {repeated}")


if __name__ == "__main__":
    for version in ("3.1.1", "5"):
        for wanted in (TOPICS, ["sensors/#"]):
            with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as parts:
                measure(parts, version, wanted)
