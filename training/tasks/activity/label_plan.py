"""Which labels a training learns from: the user's, those inferred from the sensors' roles, or both."""

from dataclasses import dataclass, field

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.times import DAY, HOUR, MINUTE
from training.core.job import Job, NotEnoughData
from training.history.labels import Labels
from training.roles.role import is_a_home
from training.tasks.activity.given_labels import labels_of, overlaid
from training.tasks.activity.inferred.labels import infer_labels
from training.tasks.activity.inferred.shuffled import with_shuffled_days
from training.tasks.activity.inferred.situations import ACTIVITIES
from training.tasks.activity.selection import choose_inputs
from training.tasks.activity.settings import ActivitySettings

_ENOUGH_TO_STAND_ALONE = 12 * HOUR
"""Fewer labels than this only correct the inferred ones and add to them, whatever they are called."""
_ENOUGH_TO_START_AFRESH = 7 * DAY
_LEAST_MATCHED = 2 / 3
"""With this share of the user's activities among the inferred ones, those are carried over under the user's names."""
_SAME = {activity: activity for activity in ACTIVITIES}
_LEAST_HISTORY = 12 * HOUR


@dataclass(frozen=True)
class LabelPlan:
    """The history of the inputs, and the labels whose names the bundle will publish."""

    history: History
    labels: Labels
    given: Labels | None
    notes: list[str]
    called: dict[str, str] = field(default_factory=dict)
    """Where `labels` are inferred ones, under any that are `given`: the name of each inferred activity in them."""
    first: Labels | None = None
    """Inferred labels to learn before the user's own, which are few and make finer distinctions."""

    @property
    def inferred(self) -> bool:
        return bool(self.called)


def plan_labels(job: Job, settings: ActivitySettings) -> LabelPlan:
    given = labels_of(job, settings)
    if given is not None and not len(given.start):
        given = None
    history, notes = choose_inputs(job.history, settings)
    roles = job.site.roles(history.sensors)
    obstacle = _obstacle(settings, history, is_a_home(roles))
    if obstacle and given is None:
        raise NotEnoughData(f"it needs --labels, or a helper entity as activity.label_sensor, as {obstacle}")
    labelled = _labelled_time(given, history) if given else 0
    own_names = given is not None and not {name.casefold() for name in given.names} <= set(ACTIVITIES)
    if given and (obstacle or not labelled or (own_names and labelled >= _ENOUGH_TO_START_AFRESH)):
        return LabelPlan(history, given, given, notes)

    with_roles = history.for_sensors([sensor for sensor in history.sensors if sensor.name in roles])
    inferred = infer_labels(with_roles, list(roles.values()), job.site.timezone, given)
    seed = job.site.general.seed
    if not len(inferred.start):
        raise NotEnoughData("it needs --labels, as the sensors show no activity clearly")
    if given is None:
        notes.append(f"had no labels, so it inferred the activities from the roles of {len(roles)} sensors")
        history, labels = with_shuffled_days(history if settings.sensors else with_roles, inferred, inferred, seed)
        return LabelPlan(history, labels, None, notes, _SAME)
    if own_names and labelled >= _ENOUGH_TO_STAND_ALONE and len(np.unique(given.label)) > 1:
        called = _names_by_overlap(given, inferred)
        if len(set(called.values())) < _LEAST_MATCHED * len(np.unique(given.label)):
            notes.append("had few labels, so it first learned the activities that the sensors' roles show")
            history, first = with_shuffled_days(history, inferred, inferred, seed)
            return LabelPlan(history, given, given, notes, first=first)
    else:
        called = _SAME | {name.casefold(): name for name in given.names if name.casefold() in ACTIVITIES}
    notes.append("inferred the activities from the sensors' roles wherever there is no label")
    renamed = Labels.flattened((start, end, called[name]) for start, end, name in inferred.spans() if name in called)
    history, labels = with_shuffled_days(history, overlaid(given, renamed), inferred, seed)
    return LabelPlan(history, labels, given, notes, called)


def _obstacle(settings: ActivitySettings, history: History, home: bool) -> str:
    """Why activities cannot be inferred, if they cannot."""
    if not (settings.infer and settings.clock):
        return f"activity.{'clock' if settings.infer else 'infer'} is false"
    if not home:
        return "the sensors' names and `place` do not show the rooms of a home"
    return "the history is shorter than 12 hours" if history.end - history.start < _LEAST_HISTORY else ""


def _names_by_overlap(given: Labels, inferred: Labels) -> dict[str, str]:
    """What the user mostly called each inferred activity, if they labelled it at all."""
    minutes = np.arange(inferred.start[0], inferred.end[-1], MINUTE)
    overlap = np.zeros((len(inferred.names) + 1, len(given.names) + 1))
    np.add.at(overlap, (inferred.at(minutes), given.at(minutes)), 1)
    rows = zip(inferred.names, overlap[:-1, :-1], strict=True)  # the last row and column are unlabelled time
    return {activity: given.names[row.argmax()] for activity, row in rows if row.any()}


def _labelled_time(labels: Labels, history: History) -> int:
    start, end = (edge.clip(history.start, history.end) for edge in (labels.start, labels.end))
    return int((end - start).sum())
