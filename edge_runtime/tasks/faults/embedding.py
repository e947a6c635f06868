"""Windows of evidence become embeddings, for the live stream and for a taught example."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.graph import Graph
from edge_runtime.errors import KithError
from edge_runtime.expectation.model import Expectation, revisit
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.faults.evidence import Evidence
from edge_runtime.tasks.faults.spec import CHANNELS, SEEN, WINDOW, Spec
from edge_runtime.teaching.examples import Example, covered

_WINDOWS_AT_ONCE = 256
_WINDOWS_PER_EXAMPLE = 128


def embed(encoder: Graph, windows: NDArray) -> NDArray[np.float64]:
    """(steps, WINDOW, sensors, CHANNELS) to (steps, sensors, dimensions)."""
    by_sensor = windows.transpose(0, 2, 3, 1)
    at_once = max(1, _WINDOWS_AT_ONCE // by_sensor.shape[1])
    parts = [
        encoder.run(by_sensor[start : start + at_once].reshape(-1, CHANNELS, WINDOW))[0]
        for start in range(0, len(windows), at_once)
    ]
    return np.concatenate(parts, dtype=float).reshape(*by_sensor.shape[:2], -1)


def embed_example(bundle: Bundle, spec: Spec, example: Example) -> tuple[NDArray, NDArray, NDArray]:
    """The times of steps in the interval at which its sensor reported, their embeddings and their residuals."""
    names = [bundle.manifest.sensors[each.sensor].name for each in spec.watched]
    if example.sensor not in names:
        raise KithError(f"the bundle does not judge {example.sensor!r}: it judges measurements that vary")
    nothing = KithError(f"{example.sensor} has no readings in that interval")
    if not len(example.context.readings):
        raise nothing
    model = Expectation(bundle)
    column = names.index(example.sensor)
    evidence = Evidence(bundle.graph("faults.evidence"), spec.watched, model)
    parts = []
    for seen in revisit(model, example.context, example.start):
        rows = evidence.push(seen)
        wanted = covered(example, seen.steps, model.step) & (rows.channels[:, column, SEEN] > 0)
        parts.append((seen.steps.time, wanted, rows.channels[:, [column]], (rows.residual * rows.familiar)[:, column]))
    time, wanted, channels, residual = map(np.concatenate, zip(*parts, strict=True))
    if not wanted.any():
        raise nothing
    inside = _thinned(np.flatnonzero(wanted), _WINDOWS_PER_EXAMPLE)
    windows = Windows(WINDOW, (1, CHANNELS), fill=0).push(channels)[inside]
    return time[inside], embed(bundle.graph("faults"), windows)[:, 0], residual[inside]


def _thinned(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Evenly spaced, and always with the last."""
    stride = 1 + (len(rows) - 1) // most
    return rows[(len(rows) - 1) % stride :: stride]
