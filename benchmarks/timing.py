"""Times an installed command from outside, and prints tables."""

import subprocess
import sys
from typing import NamedTuple

# A child starts with its parent's peak memory on its record, so a small process stands between.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("", time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float


def timed(*words: object) -> Cost:
    """Of `kith` with these arguments, which must succeed."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, "kith", *map(str, words)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"kith {' '.join(map(str, words))} failed:\n{done.stderr}")
    return Cost(*map(float, done.stderr.split()[-3:]))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
