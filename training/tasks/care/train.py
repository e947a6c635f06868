"""Lives through the history with the gateway's own code, and ships the diary that it wrote."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import msgspec
import numpy as np

from edge_runtime.bundle.manifest import TaskEntry
from edge_runtime.data.history import History
from edge_runtime.data.readings import RESUMED, UNHEARD, Readings
from edge_runtime.data.roles import EXITS, Role
from edge_runtime.engine.engine import Engine
from edge_runtime.settings import plain
from edge_runtime.tasks.care.diary import ONE_DAY, Diary
from edge_runtime.tasks.care.routine import Routine
from edge_runtime.tasks.care.spec import NAME, CareSpec
from edge_runtime.tasks.care.summary import clock_time
from edge_runtime.tasks.care.task import CareTask
from edge_runtime.tasks.care.tuning import CARE_TUNING
from edge_runtime.tasks.care.wording import span_of
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER, SECOND
from training.core.events import events_of
from training.core.job import Job, NotEnoughData, Part
from training.roles.role import NO_FRONT_DOOR
from training.tasks.care.evaluate import false_alert_score
from training.tasks.care.settings import CareSettings
from training.tasks.care.watched import watched_roles

_LOOKBACK_S = 86400
_HOLD_QUANTILE = 0.1
_HOLD_MARGIN_S = 2
_HOLE = 18 * HOUR
"""With hindsight, a silence this long that did not start at a door is a hole in the recording."""
_LEAST_SCORED = 3 * DAY


def train(job: Job) -> Part:
    settings = job.site.task(NAME, CareSettings)
    roles = watched_roles(job)
    if not roles:
        raise NotEnoughData("it needs motion, door or pressure sensors whose names or `place` show the rooms of a home")
    history = job.history.between(job.history.end - CARE_TUNING.kept_days * DAY, job.history.end)
    watched = history.for_sensors([sensor for sensor in history.sensors if sensor.name in roles])
    events = events_of(watched)
    spec = CareSpec(
        sensors=tuple(roles), holds=_holds(watched, events, roles), alerts=settings.alerts, share=settings.share
    )
    entry = TaskEntry(lookback=_LOOKBACK_S, spec=plain(spec))
    bundle = job.bundle({NAME: Part(entry, {})})
    history = _with_holes_marked(history, events, roles)

    engine = Engine(bundle)
    out = engine.feed(history.readings, wanted_from=NEVER)
    task = cast(CareTask, engine.tasks[NAME])
    # The history is taken to be ordinary, whatever the limits of its first days made of it.
    diary = [msgspec.structs.replace(day, troubled=False) for day in task.resident.diary.before()]
    spec = msgspec.structs.replace(spec, diary=diary)
    since = history.start + CARE_TUNING.least_days * DAY
    scored = history.end - since >= _LEAST_SCORED
    scores = [false_alert_score(out.concerns, events.time, since, history.end)] if scored else []
    tomorrow = task.resident.today.date + ONE_DAY
    routine = Routine(Diary(diary), tomorrow, settings.share * job.site.alerts.false_alarms_per_week, roles.values())
    notes = list(_notes(routine, roles))
    return Part(msgspec.structs.replace(entry, spec=plain(spec), scores=scores, notes=notes), {})


def _holds(history: History, events: Readings, roles: dict[str, Role]) -> dict[str, float]:
    """A motion sensor's shortest spells are one movement and then its timer."""
    holds = {}
    for index, sensor in enumerate(history.sensors):
        own = events[events.sensor == index]
        on_for = np.diff(own.time)[own.value[:-1] > own.value[1:]]
        if roles[sensor.name].sense == "motion" and len(on_for):
            holds[sensor.name] = round(float(np.quantile(on_for, _HOLD_QUANTILE)) / SECOND + _HOLD_MARGIN_S, 1)
    return holds


def _with_holes_marked(history: History, events: Readings, roles: dict[str, Role]) -> History:
    at_exit = np.array([role.thing in EXITS for role in roles.values()])[events.sensor]
    watched = [index for index, sensor in enumerate(history.sensors) if sensor.name in roles]
    parts = [history.readings]
    for row in np.flatnonzero(np.diff(events.time) > _HOLE):
        start, end = events.time[row : row + 2]
        if not at_exit[events.time.searchsorted(start - 2 * MINUTE) : row + 1].any():
            for time, value, origin in ((start + 1, np.nan, UNHEARD), (end - 1, 0, RESUMED)):
                parts.append(
                    Readings.of([time] * len(watched), watched, [value] * len(watched), [origin] * len(watched))
                )
    return replace(history, readings=Readings.joined(parts).in_time_order())


def _notes(routine: Routine, roles: dict[str, Role]) -> Iterator[str]:
    if routine.is_young:
        yield f"has under {CARE_TUNING.least_days} days at home, so its alerts are slow until the gateway has seen more"
    rooms = sorted({role.room for role in roles.values()} - {""})
    limits = ", ".join(f"{span_of(routine.limit(room)[1])} in the {room.replace('_', ' ')}" for room in rooms)
    yield f"alerts if nobody is up by {clock_time(routine.up_by)}, and by day after no movement for {limits}"
    if not any(role.thing in EXITS for role in roles.values()):
        yield NO_FRONT_DOOR
