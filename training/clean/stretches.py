"""Where each fault begins and ends, with hindsight.

The encoder's label describes a whole window. The edges come from the jumps that the expectation model leaves
unexplained: a fault ends abruptly, where something real fades.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label, median_filter

from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW
from edge_runtime.teaching.examples import UNKNOWN
from training.clean.evidence import ReadingEvidence
from training.clean.jumps import Jumps
from training.clean.tuning import TUNING

_NOISE_READINGS = 9
_LEAST_DRIFT = 8
_GROWTH = 1.15
_OFFSETS = ("bias", "drift")
_RARE = 0.02
_MOST = 0.25


def runs_of(marks: NDArray[np.bool_]) -> list[slice]:
    return [run for (run,) in find_objects(label(marks)[0])] if len(marks) else []


def stuck(seen: ReadingEvidence) -> NDArray[np.bool_]:
    """Marks all repeats of a value that was kept for too long. One that is often kept is a limit of its scale."""
    is_new = np.diff(seen.value, prepend=np.nan) != 0
    run = is_new.cumsum() - 1
    long_runs = np.unique(run[seen.too_still])
    _, which, times_kept = np.unique(seen.value[is_new][long_runs], return_inverse=True, return_counts=True)
    return np.isin(run, long_runs[times_kept[which] <= TUNING.most_stuck_at_a_value]) & ~is_new


def noisy(jumps: Jumps) -> Iterator[slice]:
    """Where the encoder saw a fault, and most readings zigzag by a good part of a usual jump."""
    zigzag = np.abs(np.diff(jumps.size, append=0)) / 2
    rough = median_filter(zigzag, _NOISE_READINGS, mode="mirror") / jumps.usual.min()
    for run in runs_of(rough > TUNING.noisy_jump):
        named = np.isin(jumps.seen.label[run.start : run.stop + DESCRIBED // 2], ("noise", UNKNOWN)).any()
        if named and run.stop - run.start > TUNING.longest_spike:
            yield run


def spikes(jumps: Jumps) -> Iterator[slice]:
    """Where the sensor jumps away, and within a few readings is back."""
    done = 0
    for edge in jumps.edges():
        if edge >= done and (spike := _spike_at(jumps, edge, done)):
            done = spike.stop + 1
            yield spike


def _spike_at(jumps: Jumps, edge: int, earliest: int) -> slice | None:
    outward = np.sign(jumps.size[edge])
    usual = jumps.usual[edge]
    start = edge
    while start > max(earliest, 1) and outward * jumps.change[start - 1] > usual:
        start -= 1
    moves = outward * jumps.change[start : start + TUNING.longest_spike + 1]
    away = moves.cumsum()
    furthest = np.maximum.accumulate(away)
    is_back = away < TUNING.returned * furthest
    if jumps.disturbed[edge]:
        # A probe that was taken out settles slowly, and may come back at another level.
        is_back |= -moves > TUNING.gross_jump * usual
    if not is_back.any():
        return None
    length = int(is_back.argmax())
    came_back_abruptly = -moves[: length + 1].min() >= TUNING.abrupt * furthest[length]
    if not (came_back_abruptly or jumps.disturbed[edge]):
        return None
    while length + 1 < len(moves) and min(away[length], -moves[length + 1]) > usual:
        length += 1  # the last of its way back
    return slice(start, start + length)


def biases(jumps: Jumps) -> Iterator[slice]:
    """Where the sensor jumps, stays away, and later jumps back by as much. The shortest pairs are taken first."""
    edges = np.flatnonzero(jumps.strength > 1)
    pairs = [(start, stop) for start in jumps.edges() if (stop := _jump_back(jumps, start, edges))]
    taken = np.zeros(len(jumps.size) + 1, bool)
    for start, stop in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
        if taken[start] or taken[stop] or not jumps.is_confirmed(start, stop):
            continue
        if _stands_out(jumps, start, stop) and jumps.is_worth_replacing(jumps.size[start], stop - start):
            taken[start : stop + 1] = True
            yield slice(start, stop)


def drifts(jumps: Jumps) -> Iterator[slice]:
    """Where the sensor creeps away and then jumps back, as when it is cleaned or calibrated."""
    for edge in jumps.edges():
        size = jumps.size[edge]
        longest = min(_longest(jumps), edge - 1)
        if longest <= _LEAST_DRIFT or not jumps.is_confirmed(edge - 1, edge):
            continue
        count = 1 + int(np.log(longest / _LEAST_DRIFT) / np.log(_GROWTH))
        lengths = np.geomspace(_LEAST_DRIFT, longest, count).astype(int).tolist()
        gain, length = max((_ramp_gain(jumps.residual, edge, length, size), length) for length in lengths)
        has_onset = length < lengths[-1]
        if has_onset and gain > TUNING.ramp_gain and jumps.is_worth_replacing(size, length):
            yield slice(edge - length, edge)


def open_ended(jumps: Jumps) -> Iterator[slice]:
    """A bias that the history begins or ends in. Its one jump takes the sensor beyond nearly all its other time."""
    count = len(jumps.size)
    for edge in jumps.edges():
        before = slice(0, edge)
        after = slice(edge, count)
        inside, outside, size = (
            (before, after, -jumps.size[edge]) if 2 * edge < count else (after, before, jumps.size[edge])
        )
        length = inside.stop - inside.start
        if length > TUNING.longest_share * count or not jumps.is_confirmed(edge, edge):
            continue
        # The season alone may take the readings that far in a longer time, but not the residual.
        series = [jumps.residual, jumps.seen.value] if length <= _longest(jumps) else [jumps.residual]
        is_beyond = any(_is_just_beyond(each / size, inside, outside) for each in series)
        if is_beyond and jumps.is_worth_replacing(size, length):
            yield inside


def smooth_drifts(jumps: Jumps) -> Iterator[slice]:
    """With no jump to go by, training must have left the stretch out, and the encoder must agree."""
    for run in runs_of(jumps.seen.unlearned):
        if np.count_nonzero(np.isin(jumps.seen.label[run], _OFFSETS)) > WINDOW:
            yield run


def odd_stretches(seen: ReadingEvidence) -> list[slice]:
    """Those that training left out, or in which the task `faults` kept reporting an offset."""
    odd = np.zeros(len(seen), bool)
    for marks, least in (seen.unlearned, TUNING.longest_spike), (np.isin(seen.label, _OFFSETS), 2 * WINDOW):
        for run in runs_of(marks):
            odd[run] |= run.stop - run.start > least
    return runs_of(odd)


def lasting_jumps(jumps: Jumps) -> Iterator[int]:
    """The rows at which the sensor moved to another level, and stayed for longer than the encoder's window."""
    residual = jumps.residual
    for row in np.flatnonzero(jumps.strength > TUNING.huge_jump).tolist():
        moved = np.median(residual[row : row + 2 * WINDOW]) - np.median(residual[max(0, row - WINDOW) : row])
        if abs(moved / jumps.size[row] - 1) < TUNING.returned:
            yield row


def _is_just_beyond(series: NDArray, inside: slice, outside: slice) -> bool:
    """Whether most of `inside` lies above nearly all of `outside`, and would not if it were 1 lower."""
    ceiling = np.quantile(series[outside], 1 - _RARE)
    return bool(np.median(series[inside]) - 1 < ceiling < np.quantile(series[inside], _MOST))


def _ramp_gain(residual: NDArray, edge: int, length: int, size: float) -> float:
    """The share of the residual's variance around an edge that a ramp of this length and size explains."""
    start = max(0, edge - 2 * length)
    around = residual[start : edge + length // 2]
    ramp = np.zeros(len(around))
    ramp[edge - length - start : edge - start] = -size * np.arange(1, length + 1) / length
    return float(1 - np.var(around - ramp) / np.var(around))


def _longest(jumps: Jumps) -> int:
    return min(TUNING.longest_days * jumps.day, int(TUNING.longest_share * len(jumps.size)))


def _jump_back(jumps: Jumps, start: int, edges: NDArray[np.intp]) -> int | None:
    later = edges[slice(*edges.searchsorted([start, start + _longest(jumps)]))]
    later = later[np.abs(jumps.size[later]) > TUNING.returned * abs(jumps.size[start])]
    away = np.abs(jumps.size[later].cumsum())
    is_back = away < TUNING.returned * np.maximum.accumulate(away)
    return int(later[is_back.argmax()]) if is_back.any() else None


def _stands_out(jumps: Jumps, start: int, stop: int) -> bool:
    """Whether the stretch lies off the time on each side of it. The healthy time between two faults does not."""
    residual = jumps.residual / jumps.size[start]
    length = stop - start
    sides = residual[max(0, start - length) : start], residual[stop : stop + length]
    return all(np.median(residual[start:stop]) - np.median(side) > TUNING.returned for side in sides)
