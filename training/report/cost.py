"""What a bundle takes of a processor and of memory. A child process measures it, free of torch and the history."""

import subprocess
import sys
import time

import msgspec
import numpy as np

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history, unpack_history
from edge_runtime.engine.engine import Engine
from edge_runtime.memory import peak_bytes
from edge_runtime.times import SECOND, micros

WARM_STEPS = 24
TIMED_STEPS = 24
_MOST_S = 0.5
_MOST_MOMENTS = 2000
_PATIENCE_S = 120


class Cost(msgspec.Struct, frozen=True):
    """What the engine took."""

    load: float
    """CPU seconds for each second of the site's time."""
    memory: int | None
    """The most bytes resident. None where the system does not tell."""


def measure(bundle: Bundle, recent: History) -> Cost | None:
    """None if the child fails; the rest of a report is still worth having."""
    request = msgspec.msgpack.encode([bundle.to_bytes(), pack_history(recent)])
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__], input=request, capture_output=True, timeout=_PATIENCE_S
        )
        return msgspec.json.decode(child.stdout, type=Cost)
    except (ValueError, OSError, subprocess.TimeoutExpired):
        return None


def _measure(bundle: Bundle, recent: History) -> Cost:
    """Readings are given a moment at a time, as they reach a live agent."""
    engine = Engine(bundle)
    readings = recent.readings
    warm = min(recent.start + WARM_STEPS * micros(bundle.manifest.step), (recent.start + recent.end) // 2)
    first = int(readings.time.searchsorted(warm, "right"))
    engine.feed(readings[:first], warm, warm)
    cuts = (first + 1 + np.flatnonzero(np.diff(readings.time[first:], append=-1)))[:_MOST_MOMENTS]
    began = time.process_time()
    reached = warm
    for stop in cuts.tolist():
        engine.feed(readings[first:stop])
        first = stop
        reached = int(readings.time[stop - 1])
        if time.process_time() - began > _MOST_S:
            break
    return Cost(
        (time.process_time() - began) * SECOND / max(reached - warm, micros(bundle.manifest.step)), peak_bytes()
    )


if __name__ == "__main__":
    packed_bundle, packed_history = msgspec.msgpack.decode(sys.stdin.buffer.read())
    sys.stdout.buffer.write(
        msgspec.json.encode(_measure(Bundle.from_bytes(packed_bundle), unpack_history(packed_history)))
    )
