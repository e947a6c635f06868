"""Counts the care alerts of a history, beside those of a fixed limit on inactivity."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.tasks.care.spec import NAME, CareSpec
from edge_runtime.tasks.results import Concern, Result
from edge_runtime.times import HOUR, WEEK, micros
from training.core.events import events_of
from training.core.holes import Span, holes_in, time_with_data
from training.core.job import Job
from training.core.replay import replay

_FIXED_LIMIT_HOURS = 3


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    watched = bundle.spec(NAME, CareSpec).sensors
    events = events_of(job.history.for_sensors([each for each in job.history.sensors if each.name in watched]))
    history = job.history.between(since - micros(bundle.lookback), job.history.end)
    alone = Bundle(msgspec.structs.replace(bundle.manifest, tasks={NAME: bundle.manifest.tasks[NAME]}))
    concerns = [concern for out in replay(alone, history) for concern in out.concerns]
    end = job.history.end
    holes = holes_in(job.history, job.step)
    return [false_alert_score(concerns, events.time, since, end, holes)] if time_with_data(holes, since, end) else []


def false_alert_score(
    concerns: Sequence[Concern], events: NDArray[np.int64], since: int, end: int, holes: Sequence[Span] = ()
) -> Score:
    """They are false alerts if all was well at the time."""
    holding: set[str] = set()
    raised = 0
    for concern in concerns:
        if not concern.active:
            holding.discard(concern.key)
        elif concern.key.startswith(f"{NAME}/") and concern.key not in holding:
            holding.add(concern.key)
            raised += concern.time >= since
    fixed = np.count_nonzero(np.diff(events[events >= since], append=end) > _FIXED_LIMIT_HOURS * HOUR)
    ours, theirs = (round(count * WEEK / time_with_data(holes, since, end), 2) for count in (raised, int(fixed)))
    return Score("alerts per week", ours, theirs, f"no movement for {_FIXED_LIMIT_HOURS} hours")
