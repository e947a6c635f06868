"""Retraining must not teach care that falls are usual. The resident is simulated."""

import pytest

from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, HOUR
from tests.support.resident import FALL, START, alerts_of, care_bundle, fallen, lived
from training.config.site import Site
from training.core.job import Job
from training.retrain.contest import Contest
from training.retrain.past_trouble import unexcused


@pytest.mark.parametrize("by_a_round", [True, False])
def test_falls_that_come_again_become_usual_only_if_a_person_trains_on_them(by_a_round):
    history = lived(days=16, seed=3, start=START - 6 * DAY)[0]
    for later in range(0, 8 * DAY, 2 * DAY):
        history = fallen(history, at=FALL + later)
    running = care_bundle(history.between(history.start, START))
    since = history.between(START, history.end)
    gateway = Engine(running)
    gateway.feed(since.readings)
    alerts = [past.alert for past in alerts_of(running, since)]
    assert len(alerts) == 4

    site = Site.from_table({"site": {"timezone": "UTC"}})
    left_out = tuple(unexcused(alerts, [])) if by_a_round else ()
    contest = Contest(site, (), None, ("care",), False, "site.kith", left_out=left_out)
    updated = Engine(contest._train(Job(site, history, 60.0), history.end + HOUR))
    updated.restore_state(gateway.save_state())
    updated.feed(since.readings[:0], history.end + HOUR)
    _, limit = updated.tasks["care"].resident.routine.limit("bathroom")
    assert (limit < 60) == by_a_round
