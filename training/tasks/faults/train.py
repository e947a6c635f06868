"""From healthy history to an encoder, prototypes for the built-in kinds, and margins that keep false flags rare."""

from dataclasses import replace

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.bundle.manifest import TaskEntry
from edge_runtime.errors import KithError
from edge_runtime.expectation.model import Expectation
from edge_runtime.settings import plain
from edge_runtime.tasks.faults.changes import Changes
from edge_runtime.tasks.faults.evidence import Evidence, graph_inputs
from edge_runtime.tasks.faults.kinds import Kinds
from edge_runtime.tasks.faults.spec import BUILT_IN, OWN, WARMING, WINDOW, Spec, Watched
from export.freeze import freeze
from training.core.blackouts import blackouts
from training.core.budget import false_alarms_per_week
from training.core.job import Job, NotEnoughData, Part
from training.core.replay import results_of
from training.tasks.anomaly.groups import expectation_of
from training.tasks.faults import calibration
from training.tasks.faults.encoder_training import train_encoder
from training.tasks.faults.episodes import SHOTS, Episodes, Healthy
from training.tasks.faults.evaluate import evaluate, flagged_runs
from training.tasks.faults.evidence import INPUTS, OUTPUTS, EvidenceScaling
from training.tasks.faults.settings import Settings
from training.tasks.faults.tuning import TUNING

LEAST_STEPS = 5 * WINDOW
_HELD_OUT = 0.15
_MOST_CELLS = 600_000
_STRETCHES = 12
_HEALTHY_SHIPPED = 2048


def train(job: Job) -> Part:
    settings = job.site.task("faults", Settings)
    sensors = job.history.sensors
    recorded = np.flatnonzero(~blackouts(job))
    if len(recorded) < LEAST_STEPS:
        raise NotEnoughData(f"it needs {LEAST_STEPS} steps of history, and this has {len(recorded)}")
    fitted = expectation_of(job)
    model = fitted.start()
    compared = [
        seen for rows in _stretches(len(fitted.steps), len(sensors)) for seen in fitted.through(model, rows, False)
    ]
    changes = Changes(sensors, job.step)
    nobody = np.zeros(len(sensors), bool)
    offered = [graph_inputs(seen, changes.of(seen.steps, seen.machine > 0)[0], nobody) for seen in compared]
    given = {name: np.concatenate([each[name] for each in offered]) for name in INPUTS}
    count = len(given["change"])
    cut = count - max(WINDOW + 24, int(_HELD_OUT * count))
    columns, notes = _judged(job, settings, given["change"][:cut], model)
    watched = [Watched(sensor=index) for index in columns]

    scaling = EvidenceScaling({name: each[:cut] for name, each in given.items()}, columns, model, settings.neighbours)
    sample = np.linspace(0, cut - 1, 16).astype(int)
    graphs = {"faults.evidence": freeze(scaling, {name: each[sample] for name, each in given.items()}, OUTPUTS)}
    evidence = Evidence(Graph(graphs["faults.evidence"].model), watched, model)
    rows, residual, *_ = map(np.concatenate, zip(*map(evidence.push, compared), strict=True))
    healthy = _healthy(rows, _followed(model, columns) * settings.neighbours)

    seed = job.site.general.seed
    steps = settings.steps or int(np.clip(healthy.ends().size // 8, TUNING.fewest_episodes, TUNING.most_episodes))
    earlier, later = (replace(healthy, rows=part) for part in np.split(healthy.rows, [cut], axis=2))
    episodes = Episodes(earlier, seed, settings.made_up_kinds)
    checks = Episodes(later if later.ends().size else earlier, seed + 1, settings.made_up_kinds)
    network = train_encoder(episodes, checks, steps)
    graphs["faults"] = freeze(network, {"window": episodes.of_kind("noise", 16)}, ("embedding",))
    encoder = Graph(graphs["faults"].model)

    effort = min(1.0, max(0.1, steps / 1000))  # a briefly trained encoder is not worth a fine calibration
    shipped = np.stack([encoder.run(episodes.of_kind(kind, int(1000 * effort)))[0].mean(0) for kind in BUILT_IN])
    new_kinds = encoder.run(checks.made_up(int(250 * effort)))[0].reshape(-1, SHOTS, shipped.shape[1])
    spec = Spec(
        watched=tuple(watched),
        reach=float(network.squared_reach().detach()),
        scatter=float(np.median(new_kinds.var(1, ddof=1).sum(1))),
        lasting=calibration.SHORTEST_LASTING,
        shipped_weight=settings.shipped_weight,
        half_life=float(settings.half_life) if settings.half_life else None,
    )
    embedded, sensor, start = _embed_healthy(encoder, healthy, int(30_000 * effort), seed)
    arrays = {"faults.prototypes": shipped, "faults.healthy": embedded[:_HEALTHY_SHIPPED].astype(np.float16)}
    oddness = Kinds(spec, [], shipped, embedded).oddness(embedded)
    margins = calibration.margins(oddness, sensor, start + WINDOW > cut, len(watched))
    tight = [model.member(index).cluster is not None and settings.neighbours for index in columns]
    spec = _calibrated(spec, margins, residual, tight)

    names = {sensors[index].name for index in columns}
    entry = TaskEntry(
        lookback=WARMING * job.step,
        spec=plain(spec),
        neighbours={name: others for name, others in fitted.part.entry.neighbours.items() if name in names},
        notes=notes,
    )
    held_out = min(count - cut, int(4000 * effort))
    return _scored(job, settings, spec, Part(entry, graphs, arrays, fitted.part), job.steps.time[recorded], held_out)


def _stretches(rows: int, sensors: int) -> list[slice]:
    """All rows, or stretches spread over a long history. Evidence is made of changes, so the joins do no harm."""
    length = max(_MOST_CELLS // sensors, 4 * LEAST_STEPS) // _STRETCHES
    if rows <= length * _STRETCHES:
        return [slice(0, rows)]
    return [slice(start, start + length) for start in np.linspace(0, rows - length, _STRETCHES).astype(int).tolist()]


def _followed(model: Expectation, columns: list[int]) -> NDArray[np.float32]:
    """For each sensor, the share of a change that its estimate follows when all its peers make it too."""
    members = [model.member_of[index] for index in columns]
    relations = model.relations
    return np.abs(relations.weights[members]).sum(axis=1).clip(max=1) * relations.peer_gains[members].any(axis=1)


def _judged(job: Job, settings: Settings, change: NDArray, model: Expectation) -> tuple[list[int], list[str]]:
    """The sensors to judge, and a note on the measurements that cannot be."""
    sensors = job.history.sensors
    if strangers := set(settings.ignore) - {sensor.name for sensor in sensors}:
        raise KithError(f"faults.ignore: the history has no sensor {min(strangers)!r}; check its spelling")
    wanted = [n for n, each in enumerate(sensors) if each.kind == "measurement" and each.name not in settings.ignore]
    varies = ((np.abs(change) > 0).sum(0) >= 10) & np.isin(range(len(sensors)), model.inputs.sensors)
    columns = [n for n in wanted if varies[n]]
    if not columns:
        raise NotEnoughData(f"it needs a measurement that varies before the last {_HELD_OUT:.0%} of the history")
    still = [sensors[n].name for n in wanted if not varies[n]]
    return columns, [f"Not judged, as they began too late or hardly changed: {', '.join(still)}."] if still else []


def _healthy(rows: NDArray, followed: NDArray) -> Healthy:
    by_sensor = np.ascontiguousarray(rows.transpose(1, 2, 0))
    resolution = np.array([np.quantile(np.abs(own[own != 0]), 0.05) for own in by_sensor[:, OWN]])
    return Healthy(by_sensor, followed, resolution)


def _embed_healthy(encoder: Graph, healthy: Healthy, most: int, seed: int) -> tuple[NDArray, NDArray, NDArray]:
    """Untouched windows in random order: their embeddings, sensors and first steps."""
    windows = sliding_window_view(healthy.rows, WINDOW, axis=2)
    sensor, start = np.divmod(np.random.default_rng(seed).permutation(healthy.ends())[:most], windows.shape[2])
    parts = [encoder.run(windows[sensor[n : n + 1024], :, start[n : n + 1024]])[0] for n in range(0, len(sensor), 1024)]
    return np.concatenate(parts), sensor, start


def _calibrated(spec: Spec, margins: NDArray, residual: NDArray, tight: list[bool]) -> Spec:
    wander, ceiling, bound = (limit.tolist() for limit in calibration.residual_limits(residual))
    watched = tuple(
        msgspec.structs.replace(
            each,
            margin=float(margins[n]),
            wander=wander[n],
            ceiling=ceiling[n],
            bound=bound[n] if tight[n] and bound[n] else None,
        )
        for n, each in enumerate(spec.watched)
    )
    return msgspec.structs.replace(spec, watched=watched)


def _scored(job: Job, settings: Settings, spec: Spec, part: Part, time: NDArray[np.int64], held_out: int) -> Part:
    """Replays the last `held_out` of `time`, for the scores and for how long a fault must last to open an alert."""
    held_out = min(held_out, max(2 * WINDOW, 40_000 // len(spec.watched)))
    first, since = (int(time[max(0, len(time) - held_out - lead)]) for lead in (WINDOW, 0))
    recent = Job(job.site, job.history.between(first, job.history.end), job.step)
    bundle = job.bundle({"faults": part})
    results = results_of(bundle, recent.history)
    budget = false_alarms_per_week(job, "faults")
    steps = calibration.lasting(flagged_runs(recent, bundle, results, since), held_out * job.step, budget)
    spec = msgspec.structs.replace(
        spec, lasting=steps if settings.lasting is None else round(settings.lasting / job.step)
    )
    entry = msgspec.structs.replace(part.entry, spec=plain(spec), scores=evaluate(recent, bundle, results, since))
    return replace(part, entry=entry)
