"""Thresholds from held-out scores and a budget of false alerts."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.running import RELEASE
from edge_runtime.tasks.anomaly.spec import Kind

SHOWN = 3
"""Held-out time shows a budget when it would be allowed this many alerts. Below that the tail is estimated."""
_FEW_CYCLES = 4.0
"""A few cycles cannot show how much cycles vary, so the tail beyond them is taken to be longer."""
_LEAST = 0.8
_JUST_ABOVE = 1.002


def count_alerts(peaks: NDArray, threshold: float) -> int:
    """`peaks` are the highest scores of successive stretches, each as long as an alert takes to clear."""
    decisive = peaks[(peaks >= threshold) | (peaks < RELEASE * threshold)] >= threshold
    return int(np.count_nonzero(np.diff(decisive.astype(np.int8), prepend=0) == 1))


def threshold(scores: NDArray, clears_in: int, allowed: float, cycle: int = 0) -> float:
    """The threshold at which `scores`, a step each, would on average raise `allowed` alerts."""
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), clears_in))
    if allowed >= SHOWN:
        return max(_LEAST, _level(peaks, int(allowed) + 1) * _JUST_ABOVE)
    # By Rice's formula, the height of a Gaussian signal's peaks grows with the root of the logarithm of their rarity.
    rarer = math.log(SHOWN / allowed)
    estimate = _level(peaks, SHOWN) * math.sqrt(1 + rarer / math.log(max(len(scores) / SHOWN, 20)))
    if allowed >= 0.5:  # enough to tell a tail that is heavier than that
        estimate = max(estimate, _level(peaks, max(2, int(allowed) + 1)) * _JUST_ABOVE)
    # The less the history shows, the less it may undercut the limits that each view derived for itself.
    estimate = max(estimate, min(1.0, _LEAST * math.exp(0.15 * rarer)))
    return estimate * room(allowed, cycle, len(scores))


def room(allowed: float, cycle: int, steps: int) -> float:
    """The factor on the threshold of a shape of which so many steps were seen."""
    return 1 + _FEW_CYCLES * max(0, math.log(SHOWN / allowed)) * cycle / steps


def gains(deviation: NDArray, kind: NDArray, clears_in: int, allowed: float, cycle: int) -> NDArray[np.float32]:
    """For one group's held-out (rows, channels) deviations: the factors that put each channel's threshold at 1.

    Each kind of channel gets an equal share of the budget, so that a heavy-tailed one cannot deafen the others.
    """
    kinds, of_channel = np.unique(kind, return_inverse=True)
    scores = np.stack([np.abs(deviation[:, kind == each]).max(axis=1) for each in kinds], axis=1)
    share, cycles = allowed / len(kinds), np.where(kinds == Kind.SHAPE, cycle, 0).tolist()
    thresholds = np.array([threshold(each, clears_in, share, n) for each, n in zip(scores.T, cycles, strict=True)])
    if allowed >= SHOWN:  # kinds often alert together, which leaves some of the budget unspent
        together = threshold((scores / thresholds).max(axis=1), clears_in, allowed)
        thresholds = np.maximum(thresholds * together, _LEAST)
    return (1 / thresholds[of_channel]).astype(np.float32)


def _level(peaks: NDArray, alerts: int) -> float:
    """The highest threshold that raises so many alerts. Far enough down they merge, so the search comes from above."""
    ranked = np.sort(peaks)[::-1]
    candidates = ranked[np.unique(np.geomspace(1, len(ranked), 200).astype(int)) - 1].tolist()
    return next((each for each in candidates if count_alerts(peaks, each) >= alerts), float(np.median(peaks)))
