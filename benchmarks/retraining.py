"""Lives through the house's months on a real gateway, with and without a regular `kith retrain`.

From the repository's root, with mosquitto installed: python -m benchmarks.retraining DATA [--every DAYS] [RUN...]
DATA holds house/history.csv.gz (docs/data.md). The first bundle is trained on ten days, and nobody teaches anything.
A RUN is `untouched` or `troubled`, then `-alone` or `-retrained`. Troubled months have simulated trouble added.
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

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.times import DAY, HOUR, NEVER, WEEK, to_instant
from export.keys import Keys
from tests.support.commands import kith
from tests.support.live import Live, wait_for
from tests.support.rounds import RetrainedSite
from training.config.site import Site
from training.history.read import read_history
from training.history.write import write_long
from training.remote.playback import play
from training.scoring.incidents import Incident

RUNS = ("untouched-alone", "untouched-retrained", "troubled-alone", "troubled-retrained")
SITE_TOML = '[site]\ntimezone = "UTC"\n[history]\nfiles = ["first.csv"]\n'
ALERTING_TASKS = "--task", "anomaly", "--task", "faults"
"""The house has no limits, so the other tasks would raise nothing."""
FIRST_DAYS = 10
TROUBLE_LASTS = 36 * HOUR
TROUBLE_EVERY = 4 * DAY
DEGREES = 3.0


@dataclass
class Told:
    """One alert, as a person was told of it."""

    opened: int
    cleared: int = NEVER
    named_at: dict[str, int] = field(default_factory=dict)


def with_trouble(history: History, start: int) -> tuple[History, list[tuple[str, Incident]]]:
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
        incidents.append((kind, Incident(first, first + TROUBLE_LASTS, tuple(chosen))))
    return History(history.sensors, Readings(readings.time, readings.sensor, value, readings.origin)), incidents


def live_through(site: RetrainedSite, history: History, start: int, every: int | None) -> Counter[str]:
    """Gives the rounds' outcomes."""
    outcomes: Counter[str] = Counter()
    for first in range(start, history.end, every or WEEK):
        part = history.between(first, first + (every or WEEK) - 1)
        play(part, site.live.listener.connection, float("inf"))
        with site.gateways() as gateways:
            wait_for(lambda end=part.end: 0 in gateways.history(site.name, end, NEVER).readings.origin, seconds=900)
        if every and part.end < history.end:
            ended = site.round(*ALERTING_TASKS)
            outcomes[ended["outcome"]] += 1
            print(f"  day {(part.end - history.start) // DAY}: {ended['reason']}", flush=True)
    return outcomes


def told_of(site: RetrainedSite) -> list[Told]:
    """The warnings and critical alerts. The gateway's clock is the readings', so all times are the house's."""
    told: dict[str, Told] = {}
    for message in site.live.listener.messages:
        if message.topic.startswith(f"kith/{site.name}/alerts") and message.payload:
            alert = json.loads(message.payload)
            if alert["severity"] != "info" and alert["source"] != "gateway":
                time = to_instant(datetime.fromisoformat(alert["time"]))
                one = told.setdefault(alert["id"], Told(time))
                one.named_at = dict.fromkeys(alert["sensors"], time) | one.named_at
                one.cleared = time if alert["state"] == "cleared" else one.cleared
    return list(told.values())


def run(name: str, house: History, every: int, folder: Path) -> None:
    start = house.start + FIRST_DAYS * DAY
    history, incidents = with_trouble(house, start) if name.startswith("troubled") else (house, [])
    print(f"{name}:", flush=True)
    with closing(Live(folder)) as live:
        live.listen()
        site = RetrainedSite(live, Keys.create(folder / "keys", os.environ["KITH_PASSPHRASE"]), SITE_TOML)
        write_long(folder / "first.csv", history.between(history.start, start - 1))
        kith("train", "--config", site.config, *ALERTING_TASKS, "--no-report", "-o", folder / "site.kith")
        site.start(folder / "site.kith")
        outcomes = live_through(site, history, start, every if name.endswith("retrained") else None)
        site.agent.stop()
        live.agents.clear()
        alerts = told_of(site)
    hours = np.arange(start, history.end, HOUR)
    is_open = sum(((hours >= each.opened) & (hours < each.cleared) for each in alerts), np.zeros(len(hours))) > 0
    weeks = (history.end - start) / WEEK
    print(f"  {len(alerts)} alerts in {weeks:.1f} weeks, or {len(alerts) / weeks:.2f} a week")
    print(f"  one is open {is_open.mean():.0%} of the time")
    for kind in dict(incidents):
        delays = [_delay(incident, alerts) for each, incident in incidents if each == kind]
        caught = [delay for delay in delays if delay is not None]
        median = f", after a median {np.median(caught) / HOUR:.1f} h" if caught else ""
        print(f"  {kind}: {len(caught)} of {len(delays)} caught by name{median}")
    if outcomes:
        print(f"  rounds: {dict(outcomes)}", flush=True)


def _delay(incident: Incident, alerts: list[Told]) -> int | None:
    times = [alert.named_at[name] for alert in alerts for name in incident.sensors if name in alert.named_at]
    return min((time - incident.start for time in times if incident.start <= time <= incident.end), default=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--every", type=float, default=7, metavar="DAYS")
    given = parser.parse_intermixed_args()
    os.environ["KITH_PASSPHRASE"] = "for this benchmark"
    house = read_history([given.data / "house/history.csv.gz"], Site.load([], ["site.timezone=UTC"])).history
    for name in given.runs:
        with tempfile.TemporaryDirectory() as folder:
            run(name, house, round(given.every * DAY), Path(folder))


if __name__ == "__main__":
    main()
