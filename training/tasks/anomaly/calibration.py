"""Thresholds from held-out scores and a budget of false alerts."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.running import RELEASE
from edge_runtime.tasks.anomaly.spec import Kind

SHOWN = 3
"""Held-out time shows a budget when it would be allowed this many alerts. Below that the tail is estimated."""
_TAIL_POWER = 0.5
"""How a threshold grows with the logarithm of rarity: 0.5 for a Gaussian tail, and 1 for an exponential one."""
_FEW_CYCLES = 4.0
"""A few cycles cannot show how much cycles vary, so the tail beyond them is taken to be longer."""
_LEAST = 0.8


def count_alerts(peaks: NDArray, threshold: float) -> int:
    """`peaks` are the highest scores of successive stretches, each as long as an alert takes to clear."""
    decisive = peaks[(peaks >= threshold) | (peaks < RELEASE * threshold)] >= threshold
    return int(np.count_nonzero(np.diff(decisive.astype(np.int8), prepend=0) == 1))


def threshold(scores: NDArray, clears_in: int, allowed: float, cycle: int = 0) -> float:
    """The threshold at which `scores`, a step each, would on average raise `allowed` alerts."""
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), clears_in))
    wanted = max(SHOWN, allowed)
    # Far enough down, alerts merge and grow fewer again. So the search comes from above, and stops by the median.
    ranked = np.sort(peaks)[::-1][: max(1, len(peaks) // 2)]
    ranks = np.unique(np.geomspace(1, len(ranked), 160).astype(int)) - 1
    level = next((ranked[rank] for rank in ranks if count_alerts(peaks, ranked[rank]) >= wanted), ranked[-1])
    rarer = wanted / allowed
    estimate = float(level) * (1 + math.log(rarer) / math.log(max(len(scores) / wanted, 20))) ** _TAIL_POWER
    # The less the history shows, the less it may undercut the limits that each view derived for itself.
    estimate = max(estimate, min(1.0, _LEAST * rarer**0.15))
    return estimate * (1 + _FEW_CYCLES * math.log(rarer) * cycle / len(scores))


def gains(deviation: NDArray, kind: NDArray, clears_in: int, allowed: float, cycle: int) -> NDArray[np.float32]:
    """For one group's held-out (rows, channels) deviations: the factors that put each channel's threshold at 1.

    Each kind of channel gets an equal share of the budget, so that a heavy-tailed one cannot deafen the others.
    """
    kinds, of_channel = np.unique(kind, return_inverse=True)
    scores = np.stack([np.abs(deviation[:, kind == each]).max(axis=1) for each in kinds], axis=1)
    share, cycles = allowed / len(kinds), np.where(kinds == Kind.SHAPE, cycle, 0)
    thresholds = np.array([threshold(each, clears_in, share, n) for each, n in zip(scores.T, cycles, strict=True)])
    if allowed >= SHOWN:  # kinds often alert together, which leaves some of the budget unspent
        together = threshold((scores / thresholds).max(axis=1), clears_in, allowed)
        thresholds = np.maximum(thresholds * together, _LEAST)
    return (1 / thresholds[of_channel]).astype(np.float32)
