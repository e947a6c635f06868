"""Survey, features, views, thresholds, export."""

from dataclasses import replace

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.bundle.graph import FrozenGraph, Graph
from edge_runtime.bundle.manifest import Score, TaskEntry
from edge_runtime.errors import KithError
from edge_runtime.settings import plain
from edge_runtime.tasks.anomaly.habituation import DAYS, day_of
from edge_runtime.tasks.anomaly.spec import Kind, Spec
from edge_runtime.times import micros, spoken, to_datetime
from export.freeze import freeze
from training.core.blackouts import blackouts
from training.core.job import Job, NotEnoughData, Part
from training.core.replay import replay
from training.tasks.anomaly import reconstruction
from training.tasks.anomaly.calibration import SHOWN, gains, room
from training.tasks.anomaly.detector import Detector, View, shape_channels, switch_views, track_views
from training.tasks.anomaly.evaluate import evaluate
from training.tasks.anomaly.glitches import Mended, without_glitches
from training.tasks.anomaly.neighbours import fit_neighbours
from training.tasks.anomaly.routine import ABSENCE
from training.tasks.anomaly.sample import Sample, take_sample
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.survey import DAY_S, LEAST_STEPS, Survey, survey
from training.tasks.anomaly.window_memory import WindowMemory

_WEEK_S = 7 * DAY_S
_FOLDS = 4
_TRIAL_SHARE = 0.8
_TRIAL_CELLS = 2**19
_SAMPLE_FLOATS = 2**25
_NEIGHBOUR_FLOATS = 2**23
_NAMED = 5
_ORDINARY = 0.6


def train(job: Job) -> Part:
    """The latest time is too telling to leave out of the bundle, so the scores come from a trial that did."""
    settings = job.site.task("anomaly", Settings)
    part = build(job, settings)
    return replace(part, entry=msgspec.structs.replace(part.entry, scores=_trial_scores(job, settings)))


def build(given: Job, settings: Settings) -> Part:
    job = without_glitches(given)
    found = survey(job, settings)
    spec, graphs, neighbours = _with_neighbours(job, found, settings)
    estimate = Graph(graphs["anomaly.neighbours"].model) if graphs else None
    sample = take_sample(job, spec, estimate, found.lookback, _SAMPLE_FLOATS)
    if len(sample) < LEAST_STEPS // 2:
        raise NotEnoughData("its sensors are rarely all heard at once; put those that are in groups of their own")
    fit_views = _rrn_views if settings.method == "rrn" else _default_views
    detector, held_out, judged = fit_views(job, settings, found, spec, sample)

    judged = judged & ~_absences(spec, sample[len(sample) - len(judged) :])
    weeks = judged.sum(axis=0) * job.step / _WEEK_S
    detector.gain = torch.from_numpy(_gains(job, found, detector.channels, held_out, judged))

    real = sample.features[np.linspace(0, len(sample) - 1, 24).astype(int)]
    graphs["anomaly"] = freeze(detector, {"features": real}, ["deviation", "usual"])
    arrays = {
        "anomaly.channels": detector.channels,
        "anomaly.reach": _reach(detector, spec),
        "anomaly.ordinary": _ordinary(detector),
    }
    lookback = found.lookback + (DAYS + 1) * day_of(spec) * job.step * bool(spec.tracks)
    spec, notes = msgspec.structs.replace(spec, groups=found.groups), _notes(job, found, weeks)
    return Part(TaskEntry(lookback=lookback, spec=plain(spec), neighbours=neighbours, notes=notes), graphs, arrays)


def _with_neighbours(
    job: Job, found: Survey, settings: Settings
) -> tuple[Spec, dict[str, FrozenGraph], dict[str, list[str]]]:
    spec = found.spec
    if len(spec.tracks) < 2 or settings.method == "rrn":
        return spec, {}, {}
    bare = [msgspec.structs.replace(track, windows=[1]) for track in spec.tracks]
    levels_only = msgspec.structs.replace(spec, tracks=bare, switches=[], spans=[1], noise_spans=[1], points=1)
    sample = take_sample(job, levels_only, None, found.lookback, _NEIGHBOUR_FLOATS // 4)
    if len(sample) < LEAST_STEPS // 2:
        return spec, {}, {}
    departures, sensors = sample.part("level")[:, 0], [track.sensor for track in spec.tracks]
    estimate, related = fit_neighbours(departures, sample.layout.group_of[sensors])
    related &= found.flatness < 0.9  # a lone quantum would be many times the spread of a flat sensor
    if not related.any():
        return spec, {}, {}
    real = departures[np.linspace(0, len(sample) - 1, 24).astype(int)]
    graph = freeze(estimate, {"departure": real, "distrusted": np.zeros_like(real)}, ["estimate", "spread"])
    tracks = [
        msgspec.structs.replace(each, related=bool(flag)) for each, flag in zip(spec.tracks, related, strict=True)
    ]
    named = estimate.named([job.history.sensors[index] for index in sensors]).items()
    neighbours = {name: others for (name, others), flag in zip(named, related, strict=True) if flag}
    return msgspec.structs.replace(spec, tracks=tracks), {"anomaly.neighbours": graph}, neighbours


def _default_views(
    job: Job, settings: Settings, found: Survey, spec: Spec, sample: Sample
) -> tuple[Detector, NDArray, NDArray]:
    """Each quarter of the time is held out in turn, and judged by views that were fitted on the rest."""
    checks = 2 * max(1, len(spec.tracks)) * len(spec.spans)
    chance = job.site.alerts.false_alarms_per_week * job.step / _WEEK_S / checks

    def fitted(rows: Sample) -> Detector:
        views = track_views(rows, found, spec, chance) if spec.tracks else []
        return Detector(views + _switch_views(job, spec, rows), sample.layout)

    fold = np.arange(len(sample)) * _FOLDS // len(sample)
    held_out = [fitted(sample[fold != each]).deviations(sample.features[fold == each]) for each in range(_FOLDS)]
    return fitted(sample), np.concatenate(held_out), sample.judged


def _rrn_views(
    job: Job, settings: Settings, found: Survey, spec: Spec, sample: Sample
) -> tuple[Detector, NDArray, NDArray]:
    cut = int(len(sample) * reconstruction.TRAINED_SHARE)
    earlier, later, views = sample[:cut], sample[cut:], []
    group = sample.layout.group_of[[track.sensor for track in spec.tracks]]
    for number in np.unique(group):
        tracks, steps = np.flatnonzero(group == number), settings.steps or reconstruction.STEPS
        module = reconstruction.train_reconstruction(
            earlier.part("window"), later.part("window"), tracks, settings, steps
        )
        views.append(View(module, ("window",), shape_channels(sample.layout, spec, tracks)))
    detector = Detector(views + _switch_views(job, spec, earlier), sample.layout)
    return detector, detector.deviations(later.features), later.judged


def _switch_views(job: Job, spec: Spec, sample: Sample) -> list[View]:
    days = len(job.steps) * job.step / DAY_S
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


def _gains(job: Job, found: Survey, channels: NDArray, held_out: NDArray, judged: NDArray) -> NDArray[np.float32]:
    """Groups share the site's budget equally."""
    spec, (sensor, kind), gain = found.spec, channels.T[:2], np.ones(len(channels), np.float32)
    per_step = job.site.alerts.false_alarms_per_week / len(spec.groups) * job.step / _WEEK_S
    clears_in = max(1, round(spec.clear_after / job.step))
    cycle = {track.sensor: steps or track.windows[0] for track, steps in zip(spec.tracks, found.cycles, strict=True)}
    present = (~np.isnan(job.steps.value)).sum(axis=0)
    for group, rows in zip(spec.groups, judged.T, strict=True):
        if rows.any():
            own, typical = np.isin(sensor, group.sensors), [cycle[each] for each in group.sensors if each in cycle]
            deviation, allowed = held_out[np.ix_(rows, own)], per_step * rows.sum()
            gain[own] = gains(deviation, kind[own], clears_in, allowed, int(np.median(typical or 1)))
            # A sensor that came late, or left early, was hardly ever both learned from and held out.
            heard = present[group.sensors]
            for index, steps in zip(group.sensors, heard.tolist(), strict=True):
                if index in cycle and steps < heard.max() / 2:
                    gain[(sensor == index) & (kind == Kind.SHAPE)] /= room(per_step * steps, cycle[index], steps)
    return gain


def _ordinary(detector: Detector) -> NDArray[np.float32]:
    """The deviation that each channel rarely passes. A shape's threshold may lie very far beyond it."""
    gain = np.where(detector.channels[:, 1] == Kind.SHAPE, detector.gain.numpy(), 1)
    return (_ORDINARY * gain.clip(0.01, 1)).astype(np.float32)


def _reach(detector: Detector, spec: Spec) -> NDArray[np.float32]:
    sensor, kind = detector.channels.T[:2]
    reach = np.full(sensor.max() + 1, 0.25, np.float32)
    for view in detector.views:
        if isinstance(view, WindowMemory):
            reach[[track.sensor for track in spec.tracks]] = view.reach
    return reach[sensor] * (kind == Kind.SHAPE)


def _trial_scores(job: Job, settings: Settings) -> list[Score]:
    time, history = job.steps.time[~blackouts(job, whole_site=True)], job.history
    since = int(time[int(len(time) * _TRIAL_SHARE)])
    earlier = replace(job, history=history.between(history.start, since - 1))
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


def _notes(job: Mended, found: Survey, weeks: NDArray) -> list[str]:
    budget, notes = job.site.alerts.false_alarms_per_week, []
    held_out, needed = spoken(weeks.min() * _WEEK_S), SHOWN * len(weeks) / budget
    if weeks.min() < needed:
        notes.append(
            f"{held_out} of held-out time is too short to show a false-alarm budget of {budget:g} a week, so a tail "
            f"estimate set the threshold; {spoken(needed * _WEEK_S)} would show it"
        )
    else:
        notes.append(f"the threshold meets a false-alarm budget of {budget:g} a week on {held_out} of held-out time")
    if cycles := [cycle for cycle in found.cycles if cycle]:
        typical = spoken(sorted(cycles)[len(cycles) // 2] * job.step)
        notes.append(f"{len(cycles)} of {len(found.cycles)} measurements repeat, typically every {typical}")
    if job.glitched:
        notes.append(f"a few wild readings were not learned as normal, in: {_listed(job.glitched)}")
    if found.left_out:
        notes.append(f"not watched, for want of {LEAST_STEPS} steps with readings: {_listed(found.left_out)}")
    return notes


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
