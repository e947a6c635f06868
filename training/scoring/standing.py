"""The few facts about a bundle that decide whether to deploy it."""

from collections.abc import Sequence
from statistics import fmean

import msgspec

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.times import DAY, WEEK
from training.scoring.evaluation import Evaluation
from training.scoring.incidents import KnownIncident, count_caught
from training.scoring.review import review
from training.scoring.simulated_faults import Passes, count_noticed

LABELLED = "the activities that were learned from labels"


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """How a bundle did on some time that it was not trained on."""

    weeks: float
    """With data."""
    budget: float
    incidents: int
    incidents_caught: int
    simulated: int
    simulated_caught: int
    false_alerts: int
    """The models' warnings and critical alerts that are about no known incident, crossed limit, silence or rule."""
    false_alert_days: float
    """How long one or more of them was open."""
    abilities: list[str]
    """Its tasks, and LABELLED if it has those."""
    sensors: list[str]
    """Those that its models were trained on."""
    errors: dict[str, float]
    """Each task's main error. The keys of two bundles are equal only where the figures can be compared."""


def standing_of(evaluation: Evaluation, incidents: Sequence[KnownIncident] = (), simulated: Passes = ()) -> Standing:
    bundle = evaluation.bundle
    reviewed = review(evaluation, incidents)
    return Standing(
        weeks=reviewed.time_with_data / WEEK,
        budget=bundle.manifest.alerts.false_alarms_per_week,
        incidents=len(reviewed.incidents),
        incidents_caught=count_caught(reviewed.alerts, reviewed.incidents),
        simulated=sum(map(len, simulated)),
        simulated_caught=count_noticed(bundle, evaluation.replayed, simulated, reviewed.alerts),
        false_alerts=len(reviewed.unexplained),
        false_alert_days=reviewed.time_open(reviewed.unexplained) / DAY,
        abilities=abilities_of(bundle),
        sensors=modelled_sensors(bundle),
        errors=_errors(bundle, evaluation.scores),
    )


def over_folds(folds: Sequence[Standing]) -> Standing:
    added = ("weeks", "incidents", "incidents_caught", "false_alerts", "false_alert_days")
    sums = {field: sum(getattr(fold, field) for fold in folds) for field in added}
    errors = {key: fmean(fold.errors[key] for fold in folds if key in fold.errors) for key in folds[-1].errors}
    return msgspec.structs.replace(folds[-1], errors=errors, **sums)


def abilities_of(bundle: Bundle) -> list[str]:
    tasks = bundle.manifest.tasks
    spec = tasks["activity"].spec if "activity" in tasks else None
    is_labelled = spec is not None and (spec.get("refined") or not spec.get("inferred"))
    return [*tasks, *([LABELLED] if is_labelled else [])]


def lacking(abilities: Sequence[str], wanted: Sequence[str]) -> list[str]:
    missing = [ability for ability in wanted if ability not in abilities]
    return [ability for ability in missing if ability != LABELLED or "activity" not in missing]


def modelled_sensors(bundle: Bundle) -> list[str]:
    manifest = bundle.manifest
    return [sensor.name for sensor in manifest.sensors if manifest.tasks and sensor.usual and not sensor.ignored]


def _errors(bundle: Bundle, scores: dict[str, list[Score]]) -> dict[str, float]:
    """Of the tasks that raise no alerts. A task's first score is its main one."""
    manifest = bundle.manifest
    errors = {}
    for task in ("fill", "forecast", "activity"):
        if scores.get(task) and (main := scores[task][0]).baseline:
            horizon = manifest.tasks[task].spec.get("horizon", 1) * manifest.step
            key = f"{task}: {main.name}" + (f" over {horizon:g} s" if task != "activity" else "")
            errors[key] = 100 - main.value if main.higher_is_better else main.value / main.baseline
    return errors
