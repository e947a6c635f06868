"""A real agent that is killed, and starts again on a disk that takes no byte."""

import resource

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.sensors import Sensor
from edge_runtime.storage.example_shelf import Shelf
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.messages import Lesson, pack_example
from tests.support.releases import Site, version


def test_it_has_its_updated_bundle_and_its_examples_and_still_alerts(live, keys):
    sensors = (Sensor(name="t", high=5),)
    site, first, update = Site(live, keys), version(0), version(1, sensors=sensors)
    agent = site.start(first, "--set", "updates.trial=0")
    site.kith("deploy", site.file(update))
    site.wait_verdict("running")
    agent.kill()
    example, shelf = Example("a", "faults", "bias", 0, 1, "t", History(sensors, NO_READINGS)), Shelf(live.folder / "gw")
    shelf.put(Lesson.of(example), pack_example(example))
    shelf.close()

    site.start(first, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    live.listener.send("t", 9)
    for key in ("limit/t/above", "gateway/disk"):
        live.listener.wait("kith/gw/alerts", lambda alert, key=key: alert["key"] == key)
    status = site.wait(lambda status: any("alerts cannot be saved" in each for each in status["problems"]))
    assert (status["bundle"], status["examples"]["kept"], status["counters"]["errors"]) == (update.digest, 1, 0)
