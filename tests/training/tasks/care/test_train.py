import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.tasks.care.spec import CareSpec
from edge_runtime.times import DAY, HOUR
from tests.support.flat import live_in_flat, with_sensor
from tests.support.resident import START, care_bundle, lived, without
from training.config.site import Site
from training.core.budget import false_alarms_per_week
from training.core.job import Job, NotEnoughData
from training.tasks.care.watched import beside_care

HISTORY = lived(days=8)[0]


def test_it_says_when_it_will_alert_and_stands_beside_a_fixed_limit():
    entry = care_bundle(HISTORY).manifest.tasks["care"]
    (note,) = entry.notes
    assert note.startswith("alerts if nobody is up by 0")
    assert "45 minutes in the bathroom" in note
    assert entry.scores[0].value == 0 < entry.scores[0].baseline


def test_a_short_history_and_a_home_with_no_front_door_are_told_what_that_costs():
    bundle = care_bundle(HISTORY.between(START, START + DAY), sensors={"hall/door": {"role": "none"}})
    assert [note[:22] for note in bundle.manifest.tasks["care"].notes][::2] == [
        "has under 4 days at ho",
        "has no sensor on the f",
    ]


def test_a_hole_in_the_history_is_unknown_and_sets_no_limit():
    holed = without(HISTORY, START + 2 * DAY + 18 * HOUR + HOUR // 2, START + 4 * DAY + 18 * HOUR)
    diary = care_bundle(holed).spec("care", CareSpec).diary
    assert set(diary[3].slots) == {"?"}
    assert max(day.longest.get("kitchen", 0) for day in diary) < 60


def test_a_machine_and_an_ignored_sensor_are_no_sign_of_life():
    history = with_sensor(HISTORY, Sensor(name="washing_machine_running", kind="state"), [START], [1])
    watched = care_bundle(history, care={"ignore": ["living/motion"]}).spec("care", CareSpec).sensors
    assert set(watched) == {sensor.name for sensor in HISTORY.sensors} - {"living/motion"}


def test_mistakes_are_named():
    with pytest.raises(KithError, match=r"care\.ignore: there is no sensor 'cat'"):
        care_bundle(HISTORY, care={"ignore": ["cat"]})
    pumps = History(tuple(Sensor(name=f"pump {n}", kind="state") for n in range(7)), live_in_flat(8, 0)[0].readings)
    with pytest.raises(NotEnoughData, match="rooms of a home"):
        care_bundle(pumps)
    assert care_bundle(History(HISTORY.sensors, Readings.of([START], [0], [1]))).manifest.tasks["care"].scores == []


def test_the_other_tasks_get_the_rest_of_the_budget_and_leave_people_to_care():
    def left(**table):
        job = beside_care(Job(Site.from_table(table), HISTORY, 60.0))
        budget = false_alarms_per_week(job, "anomaly") + false_alarms_per_week(job, "faults")
        return pytest.approx(budget), len(job.site.table.get("anomaly", {}).get("ignore", ()))

    assert left() == (0.5, 6)
    assert left(care={"share": 0.25}, anomaly={"groups": {"hall": {"sensors": ["hall/*"]}}}) == (0.75, 4)
    assert left(care={"alerts": []}) == (1, 0)
