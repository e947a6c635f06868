"""Writes the gateway's health for node_exporter's textfile collector, since the agent opens no port."""

import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.files import replacing
from edge_runtime.worker import Mailbox, Worker

_EVERY_S = 15.0
_COUNTERS = {
    "readings": "Readings decoded.",
    "bad_payloads": "Messages that could not be read.",
    "late": "Readings that came too late and were only recorded.",
    "unrecorded": "Readings that the disk refused or could not keep up with.",
    "shed": "Messages not sent because the broker was behind.",
    "seconds_behind": "Time in which messages came faster than they were read.",
    "reconnects": "Connections after the first.",
    "engine_errors": "Faults in the engine.",
    "errors": "Faults anywhere in the agent.",
}


class Metrics(Service):
    """Rewrites `metrics_file` from the status, on a thread of its own."""

    def __init__(self, path: Path, brokers: Brokers, status: StatusBoard, mailbox: Mailbox) -> None:
        self._path = path
        self._brokers = brokers
        self._status = status
        self._worker = Worker("metrics", mailbox, 1)
        self._due = 0.0
        self._problem = ""

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _EVERY_S
            self._worker.run(partial(self._write, self._text()), self._written, self._written)

    def problems(self) -> list[str]:
        return [self._problem] if self._problem else []

    def _text(self) -> str:
        status: dict[str, Any] = self._status.fields()
        gateway = f'gateway="{status["gateway"]}"'  # an id, a version and a digest need no escaping
        about = f'{gateway},version="{status["version"]}",bundle="{status["bundle"] or ""}"'
        gauges = {
            "written_timestamp_seconds": (time.time(), "When this was written. It stands still if the agent does."),
            "uptime_seconds": (status["uptime_s"], "Time since the agent started."),
            "connected": (
                int(all(link.connected for link in self._brokers.links.values())),
                "1 if every broker is there.",
            ),
            "problems": (len(status["problems"]), "Problems that the status lists."),
            "open_alerts": (status["open_alerts"], "Alerts that are open."),
            "settled_alerts": (status["settled_alerts"], "Open alerts that wait to be accepted."),
            "model_stale": (int(status["model_stale"]), "1 if the model finds far more than its budget."),
            "sensors": (status.get("sensors", 0), "Sensors in the bundle."),
            "sensors_missing": (status.get("sensors_missing", 0), "Sensors with no value."),
        }
        rows = [("info", "gauge", about, 1, "What is running.")]
        rows += [(name, "gauge", gateway, value, meaning) for name, (value, meaning) in gauges.items()]
        for name, count in status["counters"].items():
            rows.append((f"{name}_total", "counter", gateway, count, _COUNTERS.get(name, "As in the status.")))
        return "".join(
            f"# HELP kithwatch_{name} {meaning}\n# TYPE kithwatch_{name} {kind}\nkithwatch_{name}{{{labels}}} {value}\n"
            for name, kind, labels, value, meaning in rows
        )

    def _write(self, text: str) -> None:
        with replacing(self._path) as file:
            os.fchmod(file.fileno(), 0o644)  # the collector is another user, and the service's umask is strict
            file.write(text.encode())

    def _written(self, error: Exception | None) -> None:
        self._problem = f"metrics_file: {error}" if error else ""
