"""A first look at the history decides what to watch, and over which time scales."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.expectation.gate import Gate
from edge_runtime.expectation.model import Expectation
from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.tasks.anomaly.spec import MAX_WINDOW, Group, Kind, Means, Spec, Track
from edge_runtime.times import SECOND, spoken
from training.core.budget import false_alarms_per_week
from training.core.job import Job, NotEnoughData
from training.models.expectation.fitting import FittedExpectation
from training.models.expectation.members import JUDGED
from training.models.expectation.tuning import TUNING as FITTING
from training.tasks.anomaly.groups import resolve_groups
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.tuning import TUNING

LEAST_STEPS = 100
DAY_S = 86400.0
_SPANS = {
    Kind.LEVEL: (1, 4, 16, 64, 256),
    Kind.RELATION: (1, 4, 16, 64),
    Kind.NOISE: (16, 64),
    Kind.SURPRISE: (1, 4, 16),
    Kind.CHANGE: (2, 8),
    Kind.UNREST: (4, 16, 64),
    Kind.SHARED: (4, 16),
}
_POINTS = {"default": 24, "rrn": 64}
_CYCLE_ROWS = 2**15
_FLAT_STEPS = 16
_ERAS = 10
_LEAST_PEERS = 3


@dataclass(frozen=True)
class Traits:
    """What the history shows of one track."""

    quantum: float
    """Its smallest change, in standard units."""
    flatness: float
    """The share of its time in which it did not change at all."""
    drifts: bool
    """Whether the history was too short to show its range."""
    cycle: int
    """In steps, or 0 if it has none."""
    spread: float
    step_spread: float
    """As in `ModelledSensor`."""


@dataclass(frozen=True)
class TrackSurvey:
    """What is to be watched, and what the history shows of each track."""

    spec: Spec
    """For training, whose groups may have had fewer sensors than they have now."""
    groups: list[Group]
    """For the gateway."""
    traits: list[Traits]
    lookback: float
    """Seconds that bring the features to those of a stream that never stopped."""
    left_out: list[str]

    def each(self, trait: str) -> NDArray:
        return np.array([getattr(traits, trait) for traits in self.traits])


def survey(job: Job, fitted: FittedExpectation, settings: Settings) -> TrackSurvey:
    steps = fitted.steps
    sensors = job.history.sensors
    model = fitted.start()
    if settings.window and settings.window > MAX_WINDOW * job.step:
        most = spoken(MAX_WINDOW * job.step)
        raise KithError(f"anomaly.window may be {MAX_WINDOW} steps ({most}) at most; shorten it, or raise site.step")
    runs = Gate(model.spec.run_sensors, len(sensors)).states(steps, np.arange(len(steps)) == 0) == 0
    present = ~np.isnan(steps.value)
    heard = (present & runs).sum(axis=0)
    known = np.array([sensor.kind not in JUDGED or index in model.member_of for index, sensor in enumerate(sensors)])
    groups = []
    earlier_groups = []
    left_out = []
    for group in resolve_groups(settings, sensors):
        if group.sensors and not runs[:, group.sensors[0]].any():
            raise KithError(
                f"anomaly.groups.{group.name}: it never ran for long enough to settle, judging by "
                f"{settings.groups[group.name].run_sensor}; check `running_above` and `settle`, or give more history"
            )
        kept = [index for index in group.sensors if heard[index] >= LEAST_STEPS and known[index]]
        left_out += [sensors[index].name for index in sorted({*group.sensors} - {*kept})]
        if kept:
            switches = [index for index in kept if sensors[index].kind not in JUDGED]
            group = _with_busiest(replace(group, sensors=kept), switches, steps.changes)
            now, earlier = _quorums(present[:, kept][runs[:, kept[0]]])
            groups.append(replace(group, quorum=now))
            earlier_groups.append(replace(group, quorum=earlier))
    if not groups:
        raise NotEnoughData(
            f"it needs {LEAST_STEPS} steps of {spoken(job.step)} from at least one sensor that it watches"
        )

    watched = [index for group in groups for index in group.sensors]
    found = [
        _track(model.member(index), np.where(runs[:, index], steps.value[:, index], np.nan), settings, job.step)
        for index in watched
        if sensors[index].kind in JUDGED
    ]
    tracks = [track for track, _ in found]
    traits = [traits for _, traits in found]
    day = fitted.pace.day / SECOND
    steady_accept_after = max(2 * day, TUNING.least_steady_accept_steps * job.step)
    accept_after = (
        max(day, TUNING.least_accept_steps * job.step)
        if len(steps) * job.step >= FITTING.days_to_tell * day
        else steady_accept_after
    )
    if settings.accept_after is not None:
        accept_after = steady_accept_after = settings.accept_after
    spec = Spec(
        groups=earlier_groups,
        tracks=tracks,
        switches=[index for index in watched if sensors[index].kind not in JUDGED],
        means=_means(tracks, traits, model, int(heard[watched].max()), job.step, settings.method),
        points=_POINTS[settings.method],
        accept_after=float(accept_after),
        steady_accept_after=float(steady_accept_after),
        day=day,
        lowest=TUNING.lowest,
        margin=_margin(len(tracks), false_alarms_per_week(job, "anomaly")),
        joint_margin=_margin(TUNING.joint_counts_as, false_alarms_per_week(job, "anomaly")),
        budget=job.site.alerts.false_alarms_per_week,
        horizon=float(max(min(DAY_S, len(steps) * job.step / 2), min(2 * day, 7 * DAY_S), 4 * job.step)),
        corroborated=settings.method != "rrn",
        clear_after=float(settings.clear_after) if settings.clear_after is not None else _clear_after(job.step),
    )
    longest = max([max(_SPANS[Kind.LEVEL]), *(max(track.windows) for track in tracks)])
    lookback = (2 * longest + 8) * job.step + max((each.settle for each in model.spec.run_sensors), default=0)
    lookback = max(lookback, spec.horizon + 8 * job.step) if spec.switches else lookback
    return TrackSurvey(spec, groups, traits, lookback, left_out)


def _means(
    tracks: list[Track], traits: list[Traits], model: Expectation, rows: int, step: float, method: str
) -> list[Means]:
    """A long span needs a history that holds it many times. The RRN reads windows alone."""
    everyone = list(range(len(tracks)))
    if method == "rrn":
        return [Means(kind=Kind.LEVEL, spans=[1], tracks=everyone)]
    members = [model.member_of[track.sensor] for track in tracks]
    peers = [len({*model.relations.peers[member].tolist()} - {member}) for member in members]
    watched = dict.fromkeys(_SPANS, everyone)
    # A lone quantum would be many times the spread of a flat sensor.
    watched[Kind.RELATION] = [number for number in everyone if traits[number].flatness < 0.9]
    watched[Kind.SHARED] = [number for number in everyone if peers[number] >= _LEAST_PEERS]
    return [
        Means(kind=kind, spans=[spans[0], *(n for n in spans[1:] if 20 * n <= rows and n * step <= DAY_S)], tracks=some)
        for kind, spans in _SPANS.items()
        if (some := watched[kind])
    ]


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
    inner = likeness[1:-1]
    # A series that merely wanders also resembles itself, the more so the fewer such lags it holds.
    chance = np.maximum(4, TUNING.cycle_by_chance * np.sqrt(np.arange(1, len(inner) + 1))) / np.sqrt(known.sum())
    peaks = 1 + np.flatnonzero(
        (inner > likeness[:-2]) & (inner >= likeness[2:]) & (np.minimum(rise, inner) > np.maximum(0.1, chance))
    )
    if not len(peaks):
        return []
    best = int(peaks[likeness[peaks].argmax()])
    first = int(peaks[likeness[peaks] >= 0.7 * likeness[best]][0])
    # Noise roughens a peak. Its top is the highest point nearby.
    first = int(max(peaks[peaks <= 1.25 * first], key=lambda lag: likeness[lag]))
    return [first, best] if best > 2.5 * first and likeness[best] > likeness[first] + 0.05 else [first]


def _track(member: ModelledSensor, column: NDArray, settings: Settings, step: float) -> tuple[Track, Traits]:
    known = (column[np.isfinite(column)].astype(np.float64) - member.centre) / member.scale
    low, high = np.quantile(known, [0.002, 0.998], method="nearest")
    known = known.clip(low - (high - low), high + (high - low))
    changes = np.abs(np.diff(known))
    quantum = member.resolution / member.scale
    flat = changes[: len(changes) // _FLAT_STEPS * _FLAT_STEPS].reshape(-1, _FLAT_STEPS).max(axis=1) == 0
    drift = np.var([part.mean() for part in np.array_split(known, 12)])
    cycles = cycles_of(column) if high > low else []
    track = Track(
        sensor=member.sensor,
        roughness=float(changes.mean()),
        least_roughness=float(0.1 * changes.mean() + quantum / 4 + TUNING.negligible_change),
        windows=_windows(cycles, len(known), settings, step),
    )
    traits = Traits(
        quantum=quantum,
        flatness=float(flat.mean()),
        drifts=bool(drift > 0.25),
        cycle=cycles[0] if cycles else 0,
        spread=member.spread,
        step_spread=member.step_spread,
    )
    return track, traits


def _windows(cycles: list[int], rows: int, settings: Settings, step: float) -> list[int]:
    """A quarter, a half and a whole cycle; of two cycles, the short one takes the quarter's place. The RRN has one."""
    longest = (
        settings.window / step
        if settings.window
        else cycles[-1]
        if cycles
        else round(min(TUNING.window_without_cycle, rows / 12))
    )
    windows = [cycles[0] if len(cycles) > 1 and not settings.window else longest / 4, longest / 2, longest]
    if settings.method == "rrn":
        windows = [longest if settings.window else longest / 2]
    return [max(_POINTS[settings.method], round(min(window, rows / 3))) for window in windows]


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


def _margin(tracks: int, per_week: float) -> float:
    """The more tracks share the budget, the more rarely each may pass its own recent peaks."""
    return max(2.0, TUNING.margin + TUNING.margin_slope * float(np.log(max(tracks, 1) / per_week)))


def _clear_after(step: float) -> float:
    return max(3 * step, min(30 * step, 3600.0))
