"""A first look at the history decides what to watch, and over which time scales."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.tasks.anomaly.running import BLOCKS
from edge_runtime.tasks.anomaly.spec import MAX_WINDOW, Group, Spec, Track
from edge_runtime.times import spoken
from training.core.job import Job, NotEnoughData
from training.tasks.anomaly.groups import resolve_groups, running
from training.tasks.anomaly.settings import Settings

LEAST_STEPS = 100
DAY_S = 86400.0
TRACKED = ("measurement", "counter")
_SPANS = 1, 4, 16, 64
_POINTS = {"default": 24, "rrn": 64}
_ACCEPT_AFTER_S, _ACCEPT_AFTER_STEPS = 2 * DAY_S, (32, 7200)
_ACCEPT_AFTER_CELLS = 400_000
"""Bounds what a large, fast site must replay to warm up."""
_CYCLE_ROWS = 2**15
_NO_CYCLE = 72
"""The longest window of a sensor that does not repeat."""
_FLAT_STEPS = 16
_NEGLIGIBLE_CHANGE = 0.05
_ERAS = 10


@dataclass(frozen=True)
class Survey:
    spec: Spec
    """For training, whose groups may have had fewer sensors than they have now."""
    groups: list[Group]
    """For the gateway."""
    quantum: NDArray
    """Each track's smallest change, in units of its scale."""
    flatness: NDArray
    """The share of each track's time in which it did not change at all."""
    wanders: NDArray[np.bool_]
    """Whether the history was too short to show the track's range."""
    cycles: list[int]
    """In steps, or 0 for a track that has none."""
    lookback: float
    """Seconds that bring the features to those of a stream that never stopped."""
    left_out: list[str]


def survey(job: Job, settings: Settings) -> Survey:
    steps, sensors = job.steps, job.history.sensors
    if settings.window and settings.window > MAX_WINDOW * job.step:
        most = spoken(MAX_WINDOW * job.step)
        raise KithError(f"anomaly.window may be {MAX_WINDOW} steps ({most}) at most; shorten it, or raise site.step")
    accept_after = settings.accept_after
    if accept_after is None:
        wanted = min(_ACCEPT_AFTER_S / job.step, max(1440, _ACCEPT_AFTER_CELLS / len(sensors)))
        accept_after = np.clip(wanted, *_ACCEPT_AFTER_STEPS) * job.step
    block = int(np.ceil(2 * accept_after / job.step / BLOCKS))
    groups, earlier_groups, switches, found, left_out, rows = [], [], [], [], [], 0
    present = ~np.isnan(steps.value)
    for group in resolve_groups(settings, sensors):
        watched, kept = running(group, steps.time, steps.value), []
        if group.run_sensor is not None and not watched.any():
            raise KithError(
                f"anomaly.groups.{group.name}: it never ran for long enough to settle, judging by "
                f"{sensors[group.run_sensor].name}; check `running_above` and `settle`, or give more history"
            )
        for index in group.sensors:
            column = np.where(watched, steps.value[:, index], np.nan)
            if (known := int(np.isfinite(column).sum())) < LEAST_STEPS:
                left_out.append(sensors[index].name)
                continue
            kept.append(index)
            rows = max(rows, known)
            if sensors[index].kind in TRACKED:
                found.append(_track(index, column, settings, job.step, block))
            else:
                switches.append(index)
        if kept:
            group = _with_busiest(replace(group, sensors=kept), switches, steps.changes)
            now, earlier = _quorums(present[:, kept][watched])
            groups.append(replace(group, quorum=now))
            earlier_groups.append(replace(group, quorum=earlier))
    if not groups:
        raise NotEnoughData(
            f"it needs {LEAST_STEPS} steps of {spoken(job.step)} from at least one sensor that it watches"
        )
    spans = [span for span in _SPANS if span == 1 or (20 * span <= rows and span * job.step <= DAY_S)]
    spec = Spec(
        groups=earlier_groups,
        tracks=[each[0] for each in found],
        switches=switches,
        spans=spans,
        noise_spans=[span for span in (16, 64) if span == 16 or 20 * span <= rows],
        points=_POINTS[settings.method],
        block=block,
        margin=_margin(3.5 * len(found), job.site.alerts.false_alarms_per_week),
        horizon=float(max(min(DAY_S, len(steps) * job.step / 2), min(accept_after, 7 * DAY_S), 4 * job.step)),
        clear_after=float(settings.clear_after) if settings.clear_after is not None else _clear_after(job.step),
    )
    quantum, flatness, wanders, cycles = np.array([each[1:] for each in found]).reshape(-1, 4).T
    longest = max([*spec.noise_spans, *(max(track.windows) for track in spec.tracks)])
    lookback = ((BLOCKS + 1) * block * bool(found) + 2 * longest + 8) * job.step + max(each.settle for each in groups)
    lookback = max(lookback, spec.horizon + 8 * job.step) if switches else lookback
    return Survey(spec, groups, quantum, flatness, wanders > 0, cycles.astype(int).tolist(), lookback, left_out)


def cycles_of(column: NDArray) -> list[int]:
    """The steps after which a series best repeats, then a longer cycle if that repeats clearly better. Or none."""
    known = np.isfinite(column)
    last = len(column) - int(known[::-1].argmax())
    column, known = (each[max(0, last - _CYCLE_ROWS) : last] for each in (column, known))
    low, high = np.quantile(column[known], [0.001, 0.999])
    centred = np.where(known, column.clip(low, high) - column[known].clip(low, high).mean(), 0).astype(np.float64)
    size = 1 << (2 * len(column)).bit_length()
    likeness = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2)[: min(MAX_WINDOW + 2, len(column) * 6 // 10)]
    if likeness[0] <= 0:
        return []
    likeness /= likeness[0]
    rise = (likeness - np.minimum.accumulate(likeness))[1:-1]
    inner, chance = likeness[1:-1], 4 / np.sqrt(known.sum())
    peaks = 1 + np.flatnonzero(
        (inner > likeness[:-2]) & (inner >= likeness[2:]) & (np.minimum(rise, inner) > max(0.1, chance))
    )
    if not len(peaks):
        return []
    best = int(peaks[likeness[peaks].argmax()])
    first = int(peaks[likeness[peaks] >= 0.7 * likeness[best]][0])
    # Noise roughens a peak. Its top is the highest point nearby.
    first = int(max(peaks[peaks <= 1.25 * first], key=lambda lag: likeness[lag]))
    return [first, best] if best > 2.5 * first and likeness[best] > likeness[first] + 0.05 else [first]


def _track(
    index: int, column: NDArray, settings: Settings, step: float, block: int
) -> tuple[Track, float, float, bool, int]:
    """The track, and its entries for the `quantum`, `flatness`, `wanders` and `cycles` of a Survey."""
    known = column[np.isfinite(column)].astype(np.float64)
    low, centre, high = np.quantile(known, [0.002, 0.5, 0.998], method="nearest")
    changes = np.abs(np.diff(known))
    quantum = _quantum(changes[changes > 0], float(centre))
    known = known.clip(low - (high - low), high + (high - low))
    scale = max(float(known.std()), quantum)
    changes = np.abs(np.diff(known)) / scale
    flat = changes[: len(changes) // _FLAT_STEPS * _FLAT_STEPS].reshape(-1, _FLAT_STEPS).max(axis=1) == 0
    wandering = np.var([part.mean() for part in np.array_split(known, 12)]) / scale**2

    cycles = cycles_of(column) if high > low else []
    latest = slice(-BLOCKS * block, None)
    track = Track(
        sensor=index,
        centre=float(centre),
        scale=scale,
        level=_usual((known[latest] - centre) / scale, block),
        roughness=_usual(changes[latest], block),
        least_roughness=float(0.1 * changes.mean() + quantum / scale / 4 + _NEGLIGIBLE_CHANGE),
        windows=_windows(cycles, len(known), settings, step),
    )
    return track, quantum / scale, float(flat.mean()), bool(wandering > 0.25), cycles[0] if cycles else 0


def _windows(cycles: list[int], rows: int, settings: Settings, step: float) -> list[int]:
    """A quarter, a half and a whole cycle; of two cycles, the short one takes the quarter's place. The RRN has one."""
    longest = settings.window / step if settings.window else cycles[-1] if cycles else round(min(_NO_CYCLE, rows / 12))
    windows = [cycles[0] if len(cycles) > 1 and not settings.window else longest / 4, longest / 2, longest]
    if settings.method == "rrn":
        windows = [longest if settings.window else longest / 2]
    return [max(_POINTS[settings.method], round(min(window, rows / 3))) for window in windows]


def _usual(values: NDArray, block: int) -> float:
    """As the gateway's baseline would have it."""
    if not block or len(values) < BLOCKS * block // 2:
        return float(values.mean())
    return float(np.median([part.mean() for part in np.array_split(values, BLOCKS)]))


def _quantum(changes: NDArray, centre: float) -> float:
    """The smallest change that the sensor reports. For one that never changed, its last decimal place."""
    if len(changes):
        smallest = float(np.quantile(changes, 0.02))
    else:
        smallest = 10.0 ** -len(np.format_float_positional(np.float32(centre), trim="-").partition(".")[2])
    return max(smallest, 1e-6 * abs(centre), 1e-30)


def _quorums(present: NDArray[np.bool_]) -> tuple[float, float]:
    """Half of the sensors that were in use at the end; and a lower one if most had yet to come at some earlier time.

    Otherwise sensors that were taken away would blind their group for good, and new ones would hide its past.
    """
    in_use = [count for era in np.array_split(present, _ERAS) if (count := int(era.any(axis=0).sum()))]
    quorum = in_use[-1] / 2
    return quorum, quorum if min(in_use) >= quorum else min(in_use) / 2


def _with_busiest(group: Group, switches: list[int], changes: NDArray) -> Group:
    own = sorted(set(group.sensors) & set(switches))
    return replace(group, busiest=max(own, key=lambda index: changes[:, index].sum())) if len(own) > 1 else group


def _margin(series: float, per_week: float) -> float:
    """The more series share the budget, the more rarely each may pass its own recent peaks."""
    return float(np.clip(np.log(7 * max(series, 1) / per_week) / 2.8, 1.3, 3.5))


def _clear_after(step: float) -> float:
    return max(3 * step, min(30 * step, 3600.0))
