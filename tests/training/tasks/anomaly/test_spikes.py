import json
import math
from datetime import UTC, datetime, timedelta

from tests.support.commands import kith


def write(path, minutes, spike=()):
    """Three rooms that report every quarter of an hour, and a steady oven that reports every minute."""
    lines = ["time,sensor,value"]
    for minute in minutes:
        time = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()
        lines.append(f"{time},oven/t,{180 if minute in spike else 20 + minute % 3}")
        if minute % 15 == 0:
            lines += [f"{time},room{n}/t,{20 + math.sin(minute / 225 + n):.2f}" for n in range(3)]
    path.write_text("\n".join(lines))
    return path


def test_a_wild_spike_and_its_way_back_surprise_no_other_sensor(tmp_path):
    bundle = tmp_path / "site.kith"
    kith("train", write(tmp_path / "earlier.csv", range(3000)), "--task", "anomaly", "--no-report", "-o", bundle)
    later = write(tmp_path / "later.csv", range(3000, 3700), spike=range(3301, 3306))
    alerts = json.loads(kith("evaluate", bundle, later, "--json").stdout)["alerts"]
    assert {name for alert in alerts for name in alert["sensors"]} == {"oven/t"}
