"""Lives through the house's months on a real gateway, once left alone and once with rounds of `kith retrain`.

From the repository's root, with mosquitto installed: python -m benchmarks.retraining --data DATA
DATA holds house/history.csv.gz (docs/data.md). The first bundle is trained on ten days, and simulated trouble is added
to the rest. Rounds come when `kith serve` would start them, on the house's clock. Nobody teaches or accepts anything.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import cycle
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.times import DAY, HOUR, NEVER, WEEK, Duration, to_datetime, to_instant
from export.keys import Keys
from tests.support.commands import kith
from tests.support.live import Live, wait_for
from tests.support.rounds import RetrainedSite
from training.config.site import Site
from training.history.read import read_history
from training.history.write import write_long
from training.remote.playback import play
from training.retrain.folder import Round
from training.scoring.incidents import KnownIncident
from training.serve.retraining.schedule import Attempts, next_round
from training.serve.settings import RetrainingSettings

SITE_TOML = '[site]\ntimezone = "UTC"\n[history]\nfiles = ["../first.csv"]\n'
ALERTING_TASKS = "--task", "anomaly", "--task", "faults"
"""The house has no limits, so the other tasks would raise nothing."""
FIRST_DAYS = 10
TROUBLE_LASTS = 36 * HOUR
TROUBLE_EVERY = 6 * DAY
AFTERMATH = 12 * HOUR
"""Simulated trouble ends with a jump back, and an alert about that is no false one."""
DEGREES = 3.0
Trouble = list[tuple[str, KnownIncident]]


@dataclass
class Told:
    """One alert, as a person was told of it."""

    opened: int
    named_at: dict[str, int] = field(default_factory=dict)

    def delay(self, incident: KnownIncident, aftermath: int = 0) -> int | None:
        """How long after the incident began it named one of its sensors, if it did so in time."""
        times = [self.named_at[name] for name in incident.sensors if name in self.named_at]
        timely = [time for time in times if incident.start <= time <= incident.end + aftermath]
        return min(timely) - incident.start if timely else None


def with_trouble(history: History, start: int) -> tuple[History, Trouble]:
    """In turn, one room warms over two hours, its thermometer drifts or sticks, or the whole house cools."""
    rng = np.random.default_rng(0)
    readings = history.readings
    value = readings.value.copy()
    names = [sensor.name for sensor in history.sensors]
    rooms = [name for name in names if name.endswith("/temperature") and not name.startswith("outside")]
    incidents = []
    starts = range(start + 2 * DAY, history.end - 2 * TROUBLE_LASTS, TROUBLE_EVERY)
    for first, kind in zip(starts, cycle(("warms", "drifts", "sticks", "house cools")), strict=False):
        first += int(rng.integers(24)) * HOUR
        chosen = rooms if kind == "house cools" else [str(rng.choice(rooms))]
        during = (readings.time >= first) & (readings.time <= first + TROUBLE_LASTS)
        rows = during & np.isin(readings.sensor, [names.index(name) for name in chosen])
        hours = (readings.time[rows] - first) / HOUR
        if kind == "sticks":
            value[rows] = value[rows][0]
        else:
            ramp = {"warms": 2, "drifts": 36, "house cools": -6}[kind]
            value[rows] += DEGREES * (hours / ramp).clip(-1, 1)
        incidents.append((kind, KnownIncident(first, first + TROUBLE_LASTS, tuple(chosen))))
    return History(history.sensors, Readings(readings.time, readings.sensor, value, readings.origin)), incidents


def live_through(site: RetrainedSite, history: History, schedule: RetrainingSettings, options: list[str]) -> None:
    rounds: list[Round] = []
    attempts = Attempts(since=to_datetime(history.start))
    for day, first in enumerate(range(history.start, history.end, DAY), 1):
        part = history.between(first, first + DAY - 1)
        play(part, site.live.listener.connection, float("inf"))
        with site.gateways() as gateways:
            wait_for(lambda end=part.end: 0 in gateways.history(site.name, end, NEVER).readings.origin, seconds=900)
            is_stale = gateways.statuses()[site.name].status.model_stale
        now = to_datetime(first + DAY)
        due = next_round(schedule, attempts, rounds, is_stale=is_stale, edited=attempts.since, now=now)
        if schedule.enabled and due <= now and part.end < history.end:
            ended = msgspec.convert(site.round(*options) | {"time": now}, Round)
            rounds.append(ended)
            attempts = Attempts(since=attempts.since, started=now, ended=ended)
            print(f"  day {day}{', stale' * is_stale}: {ended.reason}", flush=True)
    if rounds:
        print(f"  rounds: {dict(Counter(each.outcome for each in rounds))}")


def told_of(site: RetrainedSite) -> list[Told]:
    """The warnings and critical alerts. The gateway's clock is the readings', so all times are the house's."""
    told: dict[str, Told] = {}
    for message in site.live.listener.messages:
        if message.topic == f"kith/{site.name}/alerts":
            alert = json.loads(message.payload)
            if alert["state"] == "open" and alert["severity"] != "info" and alert["source"] != "gateway":
                time = to_instant(datetime.fromisoformat(alert["time"]))
                one = told.setdefault(alert["id"], Told(time))
                one.named_at = dict.fromkeys(alert["sensors"], time) | one.named_at
    return list(told.values())


def run(folder: Path, history: History, schedule: RetrainingSettings, options: list[str]) -> list[Told]:
    """The first bundle and its history lie beside `folder`."""
    folder.mkdir()
    with closing(Live(folder)) as live:
        live.listen()
        site = RetrainedSite(live, Keys.create(folder / "keys", os.environ["KITH_PASSPHRASE"]), SITE_TOML)
        if not (first := folder.parent / "first.kith").exists():
            kith("train", "--config", site.config, *options, "--no-report", "-o", first)
        site.start(first)
        live_through(site, history, schedule, options)
        site.agent.stop()
        live.agents.clear()  # or their logs would be printed
        return told_of(site)


def report(alerts: list[Told], trouble: Trouble, weeks: float) -> None:
    others = [one for one in alerts if all(one.delay(incident, AFTERMATH) is None for _, incident in trouble)]
    print(f"  {len(alerts)} alerts in {weeks:.1f} weeks, or {len(alerts) / weeks:.2f} a week")
    print(f"  {len(others)} of them are about no simulated trouble, or {len(others) / weeks:.2f} a week")
    for kind in dict(trouble):
        incidents = [incident for each, incident in trouble if each == kind]
        delays = [[delay for one in alerts if (delay := one.delay(incident)) is not None] for incident in incidents]
        caught = [min(each) for each in delays if each]
        median = f", after a median {np.median(caught) / HOUR:.1f} h" if caught else ""
        print(f"  {kind}: {len(caught)} of {len(incidents)} caught by name{median}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--first-after", type=Duration.parse, default="1d", help="as in serve.toml")
    parser.add_argument("--days", type=int, default=1000, help="to live through at most")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for every training")
    given = parser.parse_args()
    os.environ["KITH_PASSPHRASE"] = "for this benchmark"
    house = read_history([given.data / "house/history.csv.gz"], Site.load([], ["site.timezone=UTC"])).history
    start = house.start + FIRST_DAYS * DAY
    months, trouble = with_trouble(house.between(start, start + given.days * DAY), start)
    options = [*ALERTING_TASKS, *(f"--set={each}" for each in given.set)]
    with tempfile.TemporaryDirectory() as folder:
        write_long(Path(folder, "first.csv"), house.between(house.start, start - 1))
        for name in ("alone", "retrained"):
            print(f"{name}:", flush=True)
            schedule = RetrainingSettings(enabled=name == "retrained", first_after=given.first_after)
            report(run(Path(folder, name), months, schedule, options), trouble, (months.end - start) / WEEK)


if __name__ == "__main__":
    main()
