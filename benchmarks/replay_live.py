"""Whether the live agent gives replay's results on a real home, at full speed and full length.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.replay_live --data FOLDER
It trains on the first three quarters of CASAS home2, and sends the last quarter with `kith replay --to`.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.live import Live, wait_for


def kith(*words: object) -> str:
    return subprocess.run(["kith", *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    home = parser.parse_args().data / "home2"
    header, *rows = gzip.decompress((home / "events.csv.gz").read_bytes()).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as live:
        earlier, later, bundle = (live.folder / name for name in ("earlier.csv", "later.csv", "home2.kith"))
        earlier.write_bytes(b"".join([header, *rows[: len(rows) * 3 // 4]]))
        later.write_bytes(b"".join([header, *rows[len(rows) * 3 // 4 :]]))
        kith(
            "train",
            earlier,
            "--labels",
            home / "labels.csv",
            "--task",
            "activity",
            "--set",
            "site.timezone=UTC",
            "-o",
            bundle,
        )
        replayed = [json.loads(line) for line in kith("replay", bundle, later).splitlines()]
        live.agent(bundle, "--set", "clock=data", "--set", "publish=every")
        kith("replay", bundle, later, "--to", live.broker.url)
        messages = live.listener.messages
        wait_for(lambda: sum(each.topic.endswith("/activity") for each in messages[:]) >= len(replayed), "results", 600)
        pairs = list(zip(replayed, live.listener.heard("kith/gw/activity"), strict=True))
    same = sum((ours["time"], ours["label"]) == (theirs["time"], theirs["label"]) for ours, theirs in pairs)
    apart = max(abs(ours["confidence"] - theirs["confidence"]) for ours, theirs in pairs)
    print(f"{same:,} of {len(pairs):,} live results have replay's time and label; confidence within {apart:.3f}")


if __name__ == "__main__":
    main()
