"""Survey, features, views, thresholds, export."""

from dataclasses import replace

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.errors import KithError
from edge_runtime.settings import plain
from edge_runtime.tasks.anomaly.spec import Kind, Spec
from edge_runtime.times import micros, spoken, to_datetime
from export.freeze import freeze
from training.core.blackouts import blackouts
from training.core.budget import false_alarms_per_week
from training.core.job import Job, NotEnoughData, Part
from training.core.listing import listed
from training.core.replay import replay
from training.models.expectation.fitting import FittedExpectation
from training.tasks.anomaly import reconstruction
from training.tasks.anomaly.calibration import SHOWN, gains, room
from training.tasks.anomaly.detector import Detector, View, shape_channels, switch_views, track_views
from training.tasks.anomaly.evaluate import evaluate
from training.tasks.anomaly.groups import expectation_of
from training.tasks.anomaly.routine import ABSENCE
from training.tasks.anomaly.sample import Sample, take_sample
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.survey import DAY_S, LEAST_STEPS, TrackSurvey, survey
from training.tasks.anomaly.tuning import TUNING
from training.tasks.anomaly.window_memory import WindowMemory

_WEEK_S = 7 * DAY_S
_FOLDS = 4
_TRIAL_SHARE = 0.8
_TRIAL_CELLS = 2**19


def train(job: Job) -> Part:
    """The latest time is too telling to leave out of the bundle, so the scores come from a trial that did."""
    settings = job.site.task("anomaly", Settings)
    part = build(job, settings)
    return replace(part, entry=msgspec.structs.replace(part.entry, scores=_trial_scores(job, settings)))


def build(job: Job, settings: Settings) -> Part:
    fitted = expectation_of(job)
    found = survey(job, fitted, settings)
    spec = found.spec
    steps = fitted.steps
    sample = take_sample(fitted, spec, round(found.lookback / job.step))
    if len(sample) < LEAST_STEPS // 2:
        raise NotEnoughData("its sensors are rarely all heard at once; put those that are in groups of their own")
    fit_views = _rrn_views if settings.method == "rrn" else _default_views
    detector, held_out, judged = fit_views(job, settings, found, len(steps) * job.step / DAY_S, sample)

    judged = judged & ~_absences(spec, sample[len(sample) - len(judged) :])
    weeks = judged.sum(axis=0) * job.step / _WEEK_S
    present = (~np.isnan(steps.value)).sum(axis=0)
    gain = _gains(job, found, present, detector.channels, held_out, judged)
    gain[_own_cycles(found, detector.channels, job.step)] *= TUNING.own_cycle_gain
    gain[_needless(fitted, found, detector.channels)] = 0
    if len(steps) * job.step >= 7 * spec.day:
        gain[_seasonal(fitted, detector.channels)] = 0
    detector.gain = torch.from_numpy(gain)

    real = sample.features[np.linspace(0, len(sample) - 1, 24).astype(int)]
    graphs = {"anomaly": freeze(detector, {"features": real}, ["deviation", "usual"])}
    arrays = {
        "anomaly.channels": detector.channels,
        "anomaly.reach": _reach(detector, spec),
        "anomaly.usual_peak": _usual_peak(detector, held_out, round(spec.day / job.step)),
    }
    watched = {job.history.sensors[track.sensor].name for track in spec.tracks}
    entry = TaskEntry(
        lookback=found.lookback,
        spec=plain(msgspec.structs.replace(spec, groups=found.groups)),
        neighbours={name: others for name, others in fitted.part.entry.neighbours.items() if name in watched},
        notes=_notes(job, found, weeks),
    )
    return Part(entry, graphs, arrays, fitted.part)


def _default_views(
    job: Job, settings: Settings, found: TrackSurvey, days: float, sample: Sample
) -> tuple[Detector, NDArray, NDArray]:
    """Each quarter of the time is held out in turn, and judged by views that were fitted on the rest."""
    spec = found.spec
    checks = 2 * max(1, len(spec.tracks)) * 4
    chance = false_alarms_per_week(job, "anomaly") * job.step / _WEEK_S / checks

    def fitted(rows: Sample) -> Detector:
        views = track_views(rows, found, spec, chance) if spec.tracks else []
        return Detector(views + _switch_views(job, spec, days, rows), sample.layout)

    fold = np.arange(len(sample)) * _FOLDS // len(sample)
    held_out = [fitted(sample[fold != each]).deviations(sample.features[fold == each]) for each in range(_FOLDS)]
    return fitted(sample), np.concatenate(held_out), sample.judged


def _rrn_views(
    job: Job, settings: Settings, found: TrackSurvey, days: float, sample: Sample
) -> tuple[Detector, NDArray, NDArray]:
    spec = found.spec
    cut = int(len(sample) * reconstruction.TRAINED_SHARE)
    earlier = sample[:cut]
    later = sample[cut:]
    views = []
    group = sample.layout.group_of[[track.sensor for track in spec.tracks]]
    for number in np.unique(group):
        tracks = np.flatnonzero(group == number)
        steps = settings.steps or reconstruction.STEPS
        module = reconstruction.train_reconstruction(
            earlier.part("window"), later.part("window"), tracks, settings, steps
        )
        views.append(View(module, ("window",), shape_channels(sample.layout, spec, tracks)))
    detector = Detector(views + _switch_views(job, spec, days, earlier), sample.layout)
    return detector, detector.deviations(later.features), later.judged


def _switch_views(job: Job, spec: Spec, days: float, sample: Sample) -> list[View]:
    return switch_views(sample, spec, job.step, days) if spec.switches else []


def _absences(spec: Spec, sample: Sample) -> NDArray[np.bool_]:
    """(rows, groups): the time in a crowd's day-long silences. Two of them would make it deaf to a still morning."""
    absent = np.zeros(sample.judged.shape, bool)
    crowded = [number for number, group in enumerate(spec.groups) if group.busiest is not None]
    for column, group in enumerate(crowded, len(spec.switches)):
        quiet = sample.part("quiet")[:, column]
        silence = np.cumsum(~(np.diff(quiet, prepend=np.nan) >= 0))
        absent[:, group] = np.isin(silence, silence[quiet >= ABSENCE])
    return absent & ~absent.all(axis=0)


def _gains(
    job: Job, found: TrackSurvey, present: NDArray, channels: NDArray, held_out: NDArray, judged: NDArray
) -> NDArray[np.float32]:
    """Groups share the site's budget equally."""
    spec = found.spec
    sensor, kind = channels.T[:2]
    gain = np.ones(len(channels), np.float32)
    per_step = false_alarms_per_week(job, "anomaly") / len(spec.groups) * job.step / _WEEK_S
    clears_in = max(1, round(spec.clear_after / job.step))
    found_cycles = zip(spec.tracks, found.each("cycle").tolist(), strict=True)
    cycles = {track.sensor: steps or track.windows[0] for track, steps in found_cycles}
    for group, rows in zip(spec.groups, judged.T, strict=True):
        if not rows.any():
            continue
        own = np.isin(sensor, group.sensors)
        tracked = [index for index in group.sensors if index in cycles]
        typical_cycle = int(np.median([cycles[index] for index in tracked] or 1))
        deviation = held_out[np.ix_(rows, own)]
        allowed = per_step * len(deviation)
        gain[own] = gains(deviation, channels[own], clears_in, allowed, typical_cycle, round(spec.day / job.step))
        typical_room = room(allowed, typical_cycle, len(deviation))
        for index in tracked:
            its_own = sensor == index
            gain[its_own & (kind == Kind.SHAPE)] /= max(1, room(allowed, cycles[index], len(deviation)) / typical_room)
            # A sensor that came late, or left early, was hardly ever both learned from and held out.
            if present[index] < present[group.sensors].max() / 2:
                factor = room(per_step * present[index], cycles[index], present[index])
                gain[its_own] /= np.where(kind[its_own] == Kind.SHAPE, factor, factor**0.5)
    return gain


def _seasonal(fitted: FittedExpectation, channels: NDArray) -> NDArray[np.bool_]:
    """The long means of sensors that wander. They measure the weather."""
    sensor, kind, span = channels.T[:3]
    wanderers = [member.sensor for member in fitted.start().spec.members if member.wanders]
    return np.isin(sensor, wanderers) & (kind <= Kind.RELATION) & (span > TUNING.longest_wandering_mean)


def _own_cycles(found: TrackSurvey, channels: NDArray, step: float) -> NDArray[np.bool_]:
    """The shapes of sensors with a cycle that is not the day's. No other check knows where in it they should be."""
    cycle = found.each("cycle")
    is_own = (cycle >= found.spec.points) & (cycle * step <= TUNING.longest_own_cycle_days * DAY_S)
    sensors = np.array([track.sensor for track in found.spec.tracks], int)[is_own]
    return np.isin(channels[:, 0], sensors) & (channels[:, 1] == Kind.SHAPE) & found.spec.corroborated


def _needless(fitted: FittedExpectation, found: TrackSurvey, channels: NDArray) -> NDArray[np.bool_]:
    """A switch that a measurement mirrors is judged through that. A sensor that nearly always rests has no shape."""
    sensor, kind = channels.T[:2]
    mirrored = [member.sensor for member in fitted.start().spec.members if member.cluster is not None]
    flat = [
        track.sensor for track, traits in zip(found.spec.tracks, found.traits, strict=True) if traits.flatness > 0.9
    ]
    by_habit = np.isin(kind, (Kind.ODD_HOUR, Kind.QUIET)) & np.isin(sensor, mirrored)
    return by_habit | ((kind == Kind.SHAPE) & np.isin(sensor, flat))


def _usual_peak(detector: Detector, held_out: NDArray, day: int) -> NDArray[np.float32]:
    deviation = held_out * detector.gain.numpy()
    days = np.arange(0, len(held_out), day)
    peaks = np.stack([np.maximum.reduceat(side, days).clip(0, 1.5) for side in (deviation, -deviation)], axis=1)
    return peaks.mean(axis=0).clip(max=0.8)


def _reach(detector: Detector, spec: Spec) -> NDArray[np.float32]:
    sensor, kind = detector.channels.T[:2]
    reach = np.full(sensor.max() + 1, 0.25, np.float32)
    for view in detector.views:
        if isinstance(view, WindowMemory):
            reach[[track.sensor for track in spec.tracks]] = view.reach
    return reach[sensor] * (kind == Kind.SHAPE)


def _trial_scores(job: Job, settings: Settings) -> list[Score]:
    time = job.steps.time[~blackouts(job, whole_site=True)]
    history = job.history
    since = int(time[int(len(time) * _TRIAL_SHARE)])
    earlier = replace(job, history=history.between(history.start, since - 1), shared={})
    if not len(earlier.history.readings):
        return []
    try:
        part = build(earlier, settings)
    except (NotEnoughData, KithError):  # the whole history passed, so this part of it is just too little
        return []
    until = since + micros(job.step) * max(_TRIAL_CELLS // len(history.sensors), 2000)
    later = replace(job, history=history.between(since - micros(part.entry.lookback), until))
    bundle = job.bundle({"anomaly": part})
    warmed = later.history.between(since - micros(bundle.lookback), later.history.end)
    first = to_datetime(since)
    results = [result for out in replay(bundle, warmed) for result in out.results if result.time >= first]
    return evaluate(later, bundle, results, since)


def _notes(job: Job, found: TrackSurvey, weeks: NDArray) -> list[str]:
    budget = false_alarms_per_week(job, "anomaly")
    notes = []
    held_out = spoken(weeks.min() * _WEEK_S)
    needed = SHOWN * len(weeks) / budget
    if weeks.min() < needed:
        notes.append(
            f"{held_out} of held-out time is too short to show a false-alarm budget of {budget:g} a week, so a tail "
            f"estimate set the threshold; {spoken(needed * _WEEK_S)} would show it"
        )
    else:
        notes.append(f"the threshold meets a false-alarm budget of {budget:g} a week on {held_out} of held-out time")
    if cycles := [cycle for cycle in found.each("cycle").tolist() if cycle]:
        typical = spoken(sorted(cycles)[len(cycles) // 2] * job.step)
        notes.append(f"{len(cycles)} of {len(found.traits)} measurements repeat, typically every {typical}")
    if found.left_out:
        notes.append(f"not watched, for want of {LEAST_STEPS} steps with readings: {listed(found.left_out)}")
    return notes
