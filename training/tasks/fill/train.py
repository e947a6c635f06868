"""Learns the site's dynamics, then how far to rely on them, from made-up outages."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import FrozenGraph
from edge_runtime.bundle.manifest import TaskEntry
from edge_runtime.data.sensors import Sensor
from edge_runtime.settings import plain
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.adaptation import COVERAGE
from edge_runtime.tasks.angle_parts import AngleParts, with_angles_twice
from edge_runtime.tasks.fill.features import GapFeatures
from edge_runtime.tasks.fill.kalman import SPANS
from edge_runtime.tasks.fill.spec import Held, Spec
from export.freeze import freeze
from training.core.blackouts import without_blackouts
from training.core.bounds import learned_bounds
from training.core.job import Job, NotEnoughData, Part
from training.core.listing import listed
from training.core.scaling import Scaler, without_wild
from training.tasks.fill.evaluate import evaluate
from training.tasks.fill.examples import MemberTable
from training.tasks.fill.gap_blend import GapBlend, picked, trained_blend
from training.tasks.fill.screen import Screen
from training.tasks.fill.settings import Settings
from training.tasks.fill.site_dynamics import related_groups, usable_clock
from training.tasks.fill.smoother import first_guess, interpolated, smoothed
from training.tasks.fill.tuning import TUNING

_LEAST_STEPS = 100
_LEAST_READINGS = 30
_MOST_ROWS = 60_000
_MOST_CELLS = 4_000_000
_TEST_ROWS = 400
"""Or a twentieth if that is more, and a tenth at most. The newest steps are the most useful to learn from."""
_LOOKBACK_STEPS = 6 * SPANS[-1]


def train(job: Job) -> Part:
    settings = job.site.task("fill", Settings)
    sensors = job.history.sensors
    steps = without_blackouts(job)[-min(_MOST_ROWS, max(1000, _MOST_CELLS // len(sensors))) :]
    if len(steps) < _LEAST_STEPS:
        raise NotEnoughData(f"it needs {_LEAST_STEPS} steps, and the history has {len(steps)}")
    rows = len(steps) - int(np.clip(_TEST_ROWS, len(steps) // 20, len(steps) // 10))
    members, groups = _grouped_members(sensors, steps.value[:rows])
    value = AngleParts(sensors, members).split(Current(sensors, members, job.step)(steps))
    is_measurement = np.array([sensors[n].kind == "measurement" for n in members])
    screen = Screen(value[:rows], is_measurement)
    value = np.where(is_measurement, without_wild(value), value)
    clock = usable_clock(steps.time, job.site.timezone)
    table = MemberTable(
        screen.run, members, groups, value, _completed(value, screen, groups, clock), clock, is_measurement
    )

    seconds = TUNING.filter_seconds * min(1, (settings.steps or TUNING.most_steps) / TUNING.most_steps)
    features, truth, fold = table.examples(rows, seconds, np.random.default_rng(job.site.general.seed))
    optimiser_steps = settings.steps or int(np.clip(len(truth) // 100, 200, TUNING.most_steps))
    blend = trained_blend("fill", screen.warp, features, truth, fold, optimiser_steps, TUNING.live_aim)

    digits = (3 - np.floor(np.log10(Scaler.fit(value).scale))).astype(int).tolist()
    held = _held(job, steps, {n for n, modelled in zip(members, is_measurement, strict=True) if modelled})
    entry = TaskEntry(
        lookback=_LOOKBACK_STEPS * job.step,
        spec=plain(Spec(members, len(groups), digits, held)),
        neighbours=screen.neighbours.named([sensors[n] for n in members]),
        notes=_notes(job, members, is_measurement & (blend.beats_plain.numpy() == 0), held),
    )
    dynamics = table.dynamics(np.arange(len(steps)) < rows)
    arrays = {f"fill.dynamics{n}": group for n, group in enumerate(dynamics)}
    arrays["fill.bounds"] = learned_bounds(without_wild(steps.value), sensors)
    part = Part(entry, _graphs(screen, value, blend, features), arrays)
    scores = evaluate(job, job.bundle({"fill": part}), [], int(steps.time[rows]))
    return replace(part, entry=msgspec.structs.replace(entry, scores=scores))


def _grouped_members(sensors: Sequence[Sensor], value: NDArray[np.float32]) -> tuple[list[int], list[slice]]:
    """The sensors that vary, in groups that move together. All kinds but categories inform the estimates."""
    tame = without_wild(value)
    varies = (np.fmax.reduce(tame) > np.fmin.reduce(tame)) & ((~np.isnan(tame)).sum(0) >= _LEAST_READINGS)
    members = np.flatnonzero(varies & [sensor.kind != "category" for sensor in sensors]).tolist()
    if not any(sensors[n].kind == "measurement" for n in members):
        raise NotEnoughData(f"it needs a measurement that varies, over {_LEAST_READINGS} steps or more")
    members = with_angles_twice(sensors, members)
    columns = AngleParts(sensors, members).split(tame[:, members])
    groups = related_groups(interpolated(Scaler.fit(columns).standard(columns)))
    bounds = pairwise(accumulate(map(len, groups), initial=0))
    return [members[n] for n in np.concatenate(groups)], [slice(*pair) for pair in bounds]


def _completed(value: NDArray, screen: Screen, groups: Sequence[slice], clock: NDArray) -> NDArray[np.float32]:
    """Standardised, and with the history's own gaps filled."""
    standard = screen.warp.standard(value)
    complete = first_guess(standard, *screen.neighbours.estimate(standard))
    for group in groups:
        complete[:, group] = smoothed(complete[:, group], np.isnan(value[:, group]), clock, SPANS[:2], True, 2)
    return complete


def _graphs(screen: Screen, value: NDArray, blend: GapBlend, features: GapFeatures) -> dict[str, FrozenGraph]:
    some_steps = value[:: max(1, len(value) // 64)]
    screened: dict[str, NDArray] = {"value": some_steps, "distrusted": np.eye(*some_steps.shape) > 0}
    some_cells = picked(features, np.linspace(0, len(features.sensor) - 1, 256).astype(int))
    return {
        "fill.screen": freeze(screen, screened, ["standard", "expected", "spread", "believed"]),
        "fill": freeze(blend, some_cells._asdict(), ["value", "low", "high"]),
    }


def _held(job: Job, steps: Steps, modelled: set[int]) -> list[Held]:
    held = []
    for n, sensor in enumerate(job.history.sensors):
        value = steps.value[:, n][~np.isnan(steps.value[:, n])]
        if n not in modelled and sensor.kind not in ("counter", "event") and len(value):
            lag = 1
            while lag < len(value) and np.mean(value[lag:] != value[:-lag]) <= 1 - COVERAGE:
                lag *= 2
            low, high = (float(str(end)) for end in (value.min(), value.max()))
            reach = Scaler.fit(value[:1, None]).resolution[0] / 20 if sensor.kind == "measurement" else 0
            held.append(Held(n, lag // 2 * job.step, low, high, float(reach)))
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
    return [f"{what} {listed(names)}" for what, names in lists.items() if names]
