"""Short replays of a history's end, whose cost does not depend on its length."""

from collections import defaultdict
from dataclasses import replace

import msgspec

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Result
from edge_runtime.times import NEVER, WEEK, micros, to_datetime
from training.core.alert_review import AlertLog
from training.core.job import Job
from training.scoring.evaluation import Evaluation

_SHOWN_CELLS = 20_000
_WARMING_CELLS = 30_000
_LEAST_STEPS = 48
_MOST_STEPS = 2016
_MOST_READINGS = 300_000
_MOST_EVENTS = 8000
_SEARCHED_FOR_HELD = 2_000_000
_READINGS_AT_ONCE = 20_000


def tail(history: History, start: int) -> History:
    """From `start`, or later on a very busy site, led by the value that each sensor then held."""
    readings = history.readings
    first = max(min(int(readings.time.searchsorted(start)), len(readings) - 1), len(readings) - 2 * _MOST_READINGS)
    searched = History(history.sensors, readings[max(0, first - _SEARCHED_FOR_HELD) :])
    return searched.read(int(readings.time[first]), NEVER, history.sensors)


def with_only(bundle: Bundle, task: str) -> Bundle:
    alone = {"tasks": {task: bundle.manifest.tasks[task]}, "alerts": type(bundle.manifest.alerts)()}
    return replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, **alone))


def replay_end(bundle: Bundle, job: Job) -> Evaluation:
    """For a bundle fresh from training. The scores are the ones that training measured on held-out time."""
    manifest = bundle.manifest
    history = job.history
    step = micros(manifest.step)
    count = len(manifest.sensors)
    time = history.readings.time
    most = _MOST_EVENTS if "activity" in manifest.tasks else _MOST_READINGS
    since = max(history.end - WEEK, int(time[-min(most, len(time))]))
    warming = min(micros(bundle.lookback), since - int(time[-min(most * 3 // 2, len(time))]))
    if manifest.tasks.keys() - {"activity", "care"}:
        since = max(since, history.end - step * min(_MOST_STEPS, _SHOWN_CELLS // count))
        since = max(history.start, min(since, history.end - step * _LEAST_STEPS))
        warming = max(2 * _LEAST_STEPS * step, min(warming, step * (_WARMING_CELLS // count)))
    readings = tail(history, since - warming).readings
    since = max(since, int(readings.time[0]))

    engine = Engine(bundle)
    engine.stepping.keeps_expected = True
    log = AlertLog(AlertPolicy.of(bundle))
    first = to_datetime(since)
    expected = []
    results: dict[str, list[Result]] = defaultdict(list)
    for start in range(0, len(readings) + _READINGS_AT_ONCE, _READINGS_AT_ONCE):
        piece = readings[start : start + _READINGS_AT_ONCE]
        out = engine.feed(piece, wanted_from=since) if len(piece) else engine.finish()
        log.take(out.concerns, out.now, out.contacts)
        expected += out.expected
        for result in out.results:
            if result.time >= first:
                results[result.task].append(result)
    scores = {task: entry.scores for task, entry in manifest.tasks.items()}
    alerts = [past for past in log.alerts if past.opened >= since]
    already_open = [past for past in log.alerts if past.opened < since <= past.cleared]
    by_task = {task: results[task] for task in manifest.tasks}
    return Evaluation(
        bundle, job, since, by_task, scores, alerts, already_open, History(history.sensors, readings), expected
    )
