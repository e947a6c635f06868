"""The labels of a job: its labelled intervals, and under them the states of a helper entity."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from training.core.job import Job
from training.history.labels import Labels
from training.tasks.activity.settings import ActivitySettings


def labels_of(job: Job, settings: ActivitySettings) -> Labels | None:
    if not settings.label_sensor:
        return job.labels
    said = _from_helper(job.history, settings)
    return said if job.labels is None else overlaid(job.labels, said)


def renamed(labels: Labels, names: tuple[str, ...]) -> NDArray[np.int32]:
    """Maps what `labels.at` gives to positions in `names`. -1 stays, and stands for any other label too."""
    return np.array([*(names.index(name) if name in names else -1 for name in labels.names), -1], np.int32)


def _from_helper(history: History, settings: ActivitySettings) -> Labels:
    position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
    if settings.label_sensor not in position:
        raise KithError(f"activity.label_sensor: there is no sensor {settings.label_sensor!r}; check its spelling")
    helper = history.sensors[position[settings.label_sensor]]
    if helper.kind not in ("category", "state"):
        raise KithError(f"activity.label_sensor: {helper.name!r} is a {helper.kind}; name a dropdown or a switch")
    names = helper.categories if helper.kind == "category" else ("off", "on")
    readings = history.readings[history.readings.sensor == position[helper.name]]
    not_said = {text.casefold() for text in settings.unlabelled}
    said = np.isin(readings.value, [code for code, name in enumerate(names) if name.casefold() not in not_said])
    end = np.append(readings.time[1:], history.end + 1)[: len(readings)]
    return Labels(readings.time[said], end[said], readings.value[said].astype(np.int32), names)


def overlaid(upper: Labels, lower: Labels) -> Labels:
    names = tuple(dict.fromkeys(upper.names + lower.names))
    edges = np.unique(np.concatenate([upper.start, upper.end, lower.start, lower.end]))
    above, below = (renamed(each, names)[each.at(edges[:-1])] for each in (upper, lower))
    label = np.where(above >= 0, above, below)
    return Labels(edges[:-1][label >= 0], edges[1:][label >= 0], label[label >= 0], names)
