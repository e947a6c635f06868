"""Learns the site's dynamics, then how far to rely on them, by rehearsing outages."""

from dataclasses import replace
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import TaskEntry
from edge_runtime.settings import plain
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.fill import Held, Spec
from edge_runtime.tasks.fill.evidence import Clues
from edge_runtime.tasks.fill.tracker import SPANS
from export.freeze import freeze
from training.core.blackouts import without_blackouts
from training.core.job import Job, NotEnoughData, Part
from training.models.neighbour_regression import standardise
from training.tasks.fill.evaluate import evaluate
from training.tasks.fill.gap_blend import COVERAGE, trained_blend
from training.tasks.fill.rehearsal import Rehearsal
from training.tasks.fill.screen import Screen
from training.tasks.fill.settings import Settings
from training.tasks.fill.site_dynamics import related_groups, usable_clock
from training.tasks.fill.smoother import first_guess, interpolated, smoothed

_LEAST_STEPS = 100
_LEAST_READINGS = 30
_MOST_ROWS = 60_000
_MOST_CELLS = 4_000_000
_TEST_ROWS = 400
"""Or a twentieth if that is more, and a tenth at most. The newest steps are the most useful to learn from."""
_STEPS = 2500
_EFFORT = 12.0
_AIM = 0.915
"""A site drifts away from its history, so intervals cover less later than where they were fitted."""
_LOOKBACK_STEPS = 6 * SPANS[-1]


def train(job: Job) -> Part:
    settings, sensors = job.site.task("fill", Settings), job.history.sensors
    steps = without_blackouts(job)[-min(_MOST_ROWS, max(1000, _MOST_CELLS // len(sensors))) :]
    rows = len(steps) - int(np.clip(_TEST_ROWS, len(steps) // 20, len(steps) // 10))
    members, groups = _grouped_members(job, steps, rows)
    value = Current(sensors, members, job.step)(steps)
    is_measurement = np.array([sensors[n].kind == "measurement" for n in members])
    screen, clock = Screen(value[:rows], is_measurement), usable_clock(steps.time, job.site.timezone)
    value[np.isnan(standardise(value)[2]) & is_measurement] = np.nan  # error codes such as -9999
    standard = screen.warp.standard(value)
    complete = first_guess(standard, *screen.neighbours.estimate(standard))
    for group in groups:
        complete[:, group] = smoothed(complete[:, group], np.isnan(value[:, group]), clock, SPANS[:2], True, 2)

    rehearsal = Rehearsal(screen.run, groups, value, complete, clock, is_measurement)
    effort = _EFFORT * min(1, (settings.steps or _STEPS) / _STEPS)
    clues, truth, fold = rehearsal.run(rows, effort, np.random.default_rng(job.site.general.seed))
    optimiser_steps = settings.steps or int(np.clip(len(truth) // 100, 200, _STEPS))
    blend = trained_blend("fill", screen.warp, clues, truth, fold, optimiser_steps, _AIM)

    digits = (3 - np.floor(np.log10(standardise(value)[1]))).astype(int).tolist()
    held = _held(job, steps, {n for n, modelled in zip(members, is_measurement, strict=True) if modelled})
    entry = TaskEntry(
        lookback=_LOOKBACK_STEPS * job.step,
        spec=plain(Spec(members, len(groups), digits, held)),
        neighbours=screen.neighbours.named([sensors[n] for n in members]),
        notes=_notes(job, members, is_measurement & (blend.trust.numpy() == 0), held),
    )
    some = value[:: max(1, len(value) // 64)]
    graphs = {
        "fill.screen": freeze(
            screen,
            {"value": some, "distrusted": np.eye(*some.shape, dtype=bool)},
            ["standard", "expected", "spread", "believed"],
        ),
        "fill": freeze(blend, _sample(clues), ["value", "low", "high"]),
    }
    dynamics = rehearsal.dynamics(np.arange(len(steps)) < rows)
    tested = Part(entry, graphs, {f"fill.dynamics{n}": group for n, group in enumerate(dynamics)})
    scores = evaluate(job, job.bundle({"fill": tested}), [], int(steps.time[rows]))
    return replace(tested, entry=msgspec.structs.replace(entry, scores=scores))


def _grouped_members(job: Job, steps: Steps, rows: int) -> tuple[list[int], list[slice]]:
    """The sensors that vary, in groups that move together. All kinds but categories inform the estimates."""
    sensors = job.history.sensors
    if len(steps) < _LEAST_STEPS:
        raise NotEnoughData(f"it needs {_LEAST_STEPS} steps, and the history has {len(steps)}")
    standard = standardise(steps.value[:rows])[2]
    varies = (np.nan_to_num(standard) != 0).any(0) & ((~np.isnan(standard)).sum(0) >= _LEAST_READINGS)
    members = np.flatnonzero(varies & [sensor.kind != "category" for sensor in sensors])
    if not any(sensors[n].kind == "measurement" for n in members):
        raise NotEnoughData(f"it needs a measurement that varies, over {_LEAST_READINGS} steps or more")
    groups = related_groups(interpolated(standard[:, members]))
    bounds = pairwise(accumulate(map(len, groups), initial=0))
    return members[np.concatenate(groups)].tolist(), [slice(*pair) for pair in bounds]


def _held(job: Job, steps: Steps, modelled: set[int]) -> list[Held]:
    held = []
    for n, sensor in enumerate(job.history.sensors):
        value = steps.value[:, n][~np.isnan(steps.value[:, n])]
        if n not in modelled and sensor.kind not in ("counter", "event") and len(value):
            lag = 1
            while lag < len(value) and np.mean(value[lag:] != value[:-lag]) <= 1 - COVERAGE:
                lag *= 2
            held.append(Held(n, lag // 2 * job.step, float(str(value.min())), float(str(value.max()))))
    return held


def _notes(job: Job, members: list[int], unhelped: NDArray[np.bool_], held: list[Held]) -> list[str]:
    sensors = job.history.sensors
    covered = {*members, *(each.sensor for each in held)}
    lists = {
        "nothing beat the last value, so it is held, for": [sensors[n].name for n in np.array(members)[unhelped]],
        "too little change to learn from, so the last value is held, for": [
            sensors[each.sensor].name for each in held if sensors[each.sensor].kind == "measurement"
        ],
        "no readings to learn from, so no estimates, for": [
            sensor.name for n, sensor in enumerate(sensors) if n not in covered and sensor.kind == "measurement"
        ],
    }
    return [
        f"{what} {', '.join(names[:8])}" + (f" and {len(names) - 8} more" if len(names) > 8 else "")
        for what, names in lists.items()
        if names
    ]


def _sample(clues: Clues) -> dict[str, NDArray]:
    cells = np.linspace(0, len(clues.sensor) - 1, 256).astype(int)
    return {name: column[cells] for name, column in clues._asdict().items()}
