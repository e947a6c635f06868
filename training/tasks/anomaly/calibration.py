"""Thresholds from held-out scores and a budget of false alerts."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.spec import ABOUT_TIME, RELEASE, Kind
from training.tasks.anomaly.tuning import TUNING

SHOWN = 3
"""Held-out time shows a budget when it would be allowed this many alerts. Below that the tail is estimated."""

_STRETCHES = 10
_JUST_ABOVE = 1.002


def count_alerts(peaks: NDArray, threshold: float) -> int:
    """`peaks` are the highest scores of successive stretches, each as long as an alert takes to clear."""
    decisive = peaks[(peaks >= threshold) | (peaks < RELEASE * threshold)] >= threshold
    return int(np.count_nonzero(np.diff(decisive.astype(np.int8), prepend=0) == 1))


def threshold(scores: NDArray, clears_in: int, allowed: float, cycle: int = 0) -> float:
    """The threshold at which `scores`, a step each, would on average raise `allowed` alerts."""
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), clears_in))
    if allowed >= SHOWN:
        return max(TUNING.lowest_shown, _level(peaks, int(allowed) + 1) * _JUST_ABOVE)
    # By Rice's formula, the height of a Gaussian signal's peaks grows with the root of the logarithm of their rarity.
    rarer = math.log(SHOWN / allowed)
    estimate = _level(peaks, SHOWN) * math.sqrt(1 + rarer / math.log(max(len(scores) / SHOWN, 20)))
    if allowed >= 0.5:  # enough to tell a tail that is heavier than that
        estimate = max(estimate, _level(peaks, max(2, int(allowed) + 1)) * _JUST_ABOVE)
    # The less the history shows, the less it may undercut the limits that each view derived for itself.
    estimate = max(
        estimate,
        min(1.0, TUNING.lowest_estimated * math.exp(0.15 * rarer)),
        TUNING.lowest_estimated + TUNING.short_history_slope * rarer,
    )
    return estimate * room(allowed, cycle, len(scores))


def room(allowed: float, cycle: int, steps: int) -> float:
    """The factor on the threshold of a shape of which so many steps were seen."""
    return 1 + TUNING.few_cycles * max(0, math.log(SHOWN / allowed)) * cycle / steps


def gains(deviation: NDArray, channels: NDArray, clears_in: int, allowed: float, cycle: int, day: int) -> NDArray:
    """For one group's held-out (rows, channels) deviations: the factors that put each channel's threshold at 1.

    A sensor's own recurring peaks raise only its own threshold, so that a heavy-tailed one cannot deafen the others.
    """
    kind = channels[:, 1]
    size = np.abs(deviation)
    peaks = np.sort(np.maximum.reduceat(size, np.arange(0, len(size), min(day, len(size) // _STRETCHES))), axis=0)
    own = np.maximum(peaks[-2 - len(peaks) // TUNING.days_per_exception], 1)
    own[(kind == Kind.SHAPE) | np.isin(kind, ABOUT_TIME)] = 1
    kinds, of_channel = np.unique(kind, return_inverse=True)
    scores = np.stack([(size[:, kind == each] / own[kind == each]).max(axis=1) for each in kinds], axis=1)
    share = allowed / min(len(kinds), TUNING.independent_kinds)
    cycles = np.where(kinds == Kind.SHAPE, cycle, 0).tolist()
    thresholds = np.array([threshold(each, clears_in, share, n) for each, n in zip(scores.T, cycles, strict=True)])
    thresholds = np.where(kinds == Kind.SHAPE, thresholds, np.minimum(thresholds, TUNING.highest_for_a_kind))
    if allowed >= SHOWN:  # kinds often alert together, which leaves some of the budget unspent
        together = threshold((scores / thresholds).max(axis=1), clears_in, allowed)
        thresholds = np.maximum(thresholds * min(together, TUNING.highest_together), TUNING.lowest_shown)
    thresholds = np.where(np.isin(kinds, ABOUT_TIME), np.maximum(thresholds, TUNING.lowest_estimated), thresholds)
    return (1 / (thresholds[of_channel] * own)).astype(np.float32)


def _level(peaks: NDArray, alerts: int) -> float:
    """The highest threshold that raises so many alerts. Far enough down they merge, so the search comes from above."""
    ranked = np.sort(peaks)[::-1]
    candidates = ranked[np.unique(np.geomspace(1, len(ranked), 200).astype(int)) - 1].tolist()
    return next((each for each in candidates if count_alerts(peaks, each) >= alerts), float(np.median(peaks)))
