"""Training episodes: healthy windows of the site's own evidence, with faults injected."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_runtime.tasks.faults.spec import BUILT_IN, EXPECTED, FROZEN, OWN, SEEN, SHARED, SUPPORT, UNREST, WINDOW
from training.tasks.faults import shapes
from training.tasks.faults.tuning import TUNING

COUNTS = {"normal": 106, "bias": 30, "drift": 44, "spike": 16, "noise": 9, "stuck": 3}
"""Windows of each kind in an episode. Most go to the hardest call, between `normal` and `drift`."""
MADE_UP_KINDS = 12
SHOTS = 4
_EPISODES_AT_ONCE = 8


@dataclass(frozen=True)
class Healthy:
    """The evidence of a history that is taken to hold no fault."""

    rows: NDArray[np.float32]
    """(watched, CHANNELS, steps)"""
    followed: NDArray
    """Per sensor, the share of a change that its estimate follows when the neighbours make it too."""
    resolution: NDArray
    """Per sensor, the smallest change that it reports."""

    def ends(self) -> NDArray[np.intp]:
        """(sensor, first step) of the windows in which the sensor was mostly there, as flat positions."""
        seen = self.rows[:, SEEN].cumsum(1)
        count = seen[:, WINDOW - 1 :] - seen[:, : 1 - WINDOW]
        return np.flatnonzero((count >= 0.5 * count.max(1, keepdims=True)) & (count > 0))


class Episodes:
    """An endless stream of episodes, each with the same number of windows of each kind."""

    def __init__(self, healthy: Healthy, seed: int, made_up: bool = True) -> None:
        self._healthy = healthy
        self._rng = np.random.default_rng(seed)
        self._windows = sliding_window_view(healthy.rows, WINDOW, axis=2)  # (watched, CHANNELS, starts, WINDOW)
        self._usable = healthy.ends()
        self._kinds = MADE_UP_KINDS if made_up else 0
        sizes = [COUNTS[kind] for kind in BUILT_IN] + [SHOTS] * self._kinds
        self.labels = np.repeat(np.arange(len(sizes)), sizes)
        """The same in every episode. Made-up kinds follow the built-in ones, and are new each time."""

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        while True:
            parts = [self.of_kind(kind, COUNTS[kind] * _EPISODES_AT_ONCE) for kind in BUILT_IN]
            if self._kinds:
                parts.append(self.made_up(self._kinds * _EPISODES_AT_ONCE))
            yield from np.concatenate([part.reshape(_EPISODES_AT_ONCE, -1, *part.shape[1:]) for part in parts], 1)

    def of_kind(self, kind: str, count: int) -> NDArray[np.float32]:
        """(count, CHANNELS, WINDOW)"""
        rng = self._rng
        windows, sensor = self._background(count)
        if kind in shapes.BUILT_IN_SHAPES:
            self._inject(windows, sensor, shapes.BUILT_IN_SHAPES[kind](rng, count))
        elif kind == "stuck":
            windows[:, OWN] *= shapes.AGO[1:] >= rng.integers(12, 140, (count, 1))
            windows[:, FROZEN] = 1
        else:
            self._innocent(windows, sensor, rng.random(count))
        return windows

    def made_up(self, kinds: int) -> NDArray[np.float32]:
        windows, sensor = self._background(kinds * SHOTS)
        self._inject(windows, sensor, shapes.made_up(self._rng, kinds, SHOTS).reshape(len(windows), -1))
        return windows

    def _background(self, count: int) -> tuple[NDArray[np.float32], NDArray]:
        """Healthy windows, varied so that a short history is not learned by heart."""
        rng = self._rng
        sensor, start = np.divmod(rng.choice(self._usable, count), self._windows.shape[2])
        windows = self._windows[sensor, :, start]
        windows[:, FROZEN] = 0
        windows[:, :SUPPORT] *= shapes.log_uniform(rng, 0.6, 2.0, (count, 1, 1)).astype(np.float32)
        windows[:, SUPPORT] *= rng.uniform(0.7, 1.3, (count, 1)).astype(np.float32)
        chance = rng.random(count)
        windows[chance < 0.02, EXPECTED:SEEN] = 0  # every neighbour is silent
        gap = np.flatnonzero(chance > 0.97)
        edges = np.sort(rng.integers(-WINDOW, WINDOW // 3, (2, len(gap), 1)), axis=0)
        absent = (np.arange(WINDOW) >= edges[0]) & (np.arange(WINDOW) < edges[1])
        windows[gap, OWN] = np.where(absent, windows[gap, EXPECTED], windows[gap, OWN])
        windows[gap, SEEN] *= ~absent
        near = np.flatnonzero((chance > 0.5) & (chance < 0.64))  # a neighbour has a fault, which leaks in
        fault = np.where(chance[near, None] < 0.56, shapes.drift(rng, len(near)), shapes.any_built_in(rng, len(near)))
        leak = self._sized(fault) * rng.uniform(0, 0.6, (len(near), 1))
        leak = np.diff(leak) * self._healthy.followed[sensor[near], None]
        windows[near, EXPECTED] += leak
        through = leak * rng.uniform(-1, 1, (len(near), 1)).clip(min=0)
        windows[near, SHARED] += through
        windows[near, UNREST] += np.abs(through)
        return windows, sensor

    def _innocent(self, windows: NDArray, sensor: NDArray, chance: NDArray) -> None:
        """Gives some windows what looks like a fault and is none."""
        rng = self._rng
        over = np.flatnonzero(chance < 0.06)
        windows[over, OWN] += np.diff(self._sized(shapes.mended(rng, len(over))))
        still = np.flatnonzero((chance >= 0.06) & (chance < 0.08))  # but not for longer than it has when healthy
        windows[still, OWN] *= shapes.AGO[1:] >= rng.integers(12, 140, (len(still), 1))
        young = np.flatnonzero((chance >= 0.08) & (chance < 0.10))  # the gateway has only just started
        windows[young] *= shapes.AGO[1:] < rng.integers(1, WINDOW, (len(young), 1, 1))
        real = np.flatnonzero((chance > 0.88) & (self._healthy.followed[sensor] > 0) & windows[:, UNREST].any(1))
        either = np.concatenate([shapes.any_built_in(rng, len(real)), shapes.made_up(rng, len(real) // 4 + 1, 1)[:, 0]])
        change = np.diff(self._sized(rng.permutation(either)[: len(real)]))
        theirs = change * shapes.log_uniform(rng, 0.6, 1.6, (len(real), 1))
        windows[real, OWN] += change
        windows[real, EXPECTED] += theirs * self._healthy.followed[sensor[real], None] * rng.uniform(0.7, 1.1)
        windows[real, SHARED] += theirs
        windows[real, UNREST] = np.hypot(windows[real, UNREST], theirs)

    def _inject(self, windows: NDArray, sensor: NDArray, shape: NDArray) -> None:
        added = self._sized(shape)
        # A fault ahead of the converter moves the reading by whole counts, and one behind it by any amount.
        rounded = np.flatnonzero(self._rng.random(len(added)) < 0.25)
        count = self._healthy.resolution[sensor[rounded], None]
        added[rounded] = np.round(added[rounded] / count) * count
        # It shows only when the sensor reports.
        slow = np.flatnonzero(~windows[:, SEEN].all(1))
        reported = np.maximum.accumulate(np.arange(1, shapes.LENGTH) * (windows[slow, SEEN] > 0), axis=1)
        added[slow, 1:] = np.take_along_axis(added[slow], reported, 1)
        windows[:, OWN] += np.diff(added)

    def _sized(self, shape: NDArray) -> NDArray:
        """In usual changes per step: mostly near the limit of what can be seen, and some gross."""
        rng = self._rng
        each = (len(shape), 1)
        small, large = TUNING.fault_sizes
        gross = rng.random(each) < TUNING.gross_share
        size = np.where(gross, shapes.log_uniform(rng, large, 2000, each), shapes.log_uniform(rng, small, large, each))
        return shape * size * rng.choice([-1, 1], each)
