"""The tables of docs/speed.md: every `kith` command, and the agent beside a plain script and Node-RED.

From the repository's root, with mosquitto and npm installed: python -m benchmarks.speed FOLDER [PART]...
FOLDER keeps the bundles and Node-RED for the next run.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import agent, commands, plant
from tests.support.live import Live

PARTS = "commands", "others", "agent", "disk"


def apart(measure: Callable[..., None], *arguments: object) -> None:
    """On a broker and in a folder of its own."""
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as live:
        measure(live, *arguments)
        for each in live.agents:
            each.kill()
        live.agents.clear()  # their logs are wanted only after a failure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--sensors", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--steps", type=int, nargs="+", default=[plant.USUAL_STEPS, 10 * plant.USUAL_STEPS])
    given = parser.parse_args()
    (kept := given.folder.resolve()).mkdir(exist_ok=True)
    if "commands" in given.parts:
        commands.heading()
        for sensors in given.sensors:
            for steps in given.steps:
                apart(commands.measure, kept, sensors, steps)
    if "others" in given.parts:
        apart(commands.measure_the_rest, kept)
    if "agent" in given.parts:
        agent.heading()
        for sensors in given.sensors:
            apart(agent.measure, kept, sensors)
    if "disk" in given.parts:
        apart(agent.disk, kept)


if __name__ == "__main__":
    main()
