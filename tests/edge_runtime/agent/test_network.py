"""The gateway opens no port and talks only to its broker."""

from subprocess import DEVNULL

import psutil

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import TASKS
from edge_runtime.times import HOUR
from export.keys import Keys
from tests.support.live import wait_for


def test_an_agent_with_every_task_has_one_socket_and_it_leads_to_its_broker(live, home):
    path, keys = home.bundle(), Keys.create(live.folder / "keys", "passphrase")
    history = home.history(home.later, Bundle.read(path))
    live.listen()
    options = "--trust", keys.folder / "trust.json", "--set", "clock=data", "--set", "publish=every"
    agent = live.agent(path, *options, wait=False, stdin=DEVNULL, stdout=DEVNULL)  # a test runner's may be sockets
    process, sockets = psutil.Process(agent.process.pid), set()

    def has_published(*names):
        """Looks at its sockets each time, from its start on."""
        for each in (process, *process.children(recursive=True)):
            sockets.update((found.laddr, found.raddr) for found in each.net_connections("inet") if found.raddr)
            assert psutil.CONN_LISTEN not in [found.status for found in each.net_connections("tcp")]
            assert not each.net_connections("udp") and not each.net_connections("unix")
        return {message.topic.split("/")[2] for message in live.listener.messages[:]} >= set(names)

    wait_for(lambda: has_published("availability"), "the agent")
    readings = history.between(history.start, history.start + 12 * HOUR).readings
    silent = next(index for index, each in enumerate(history.sensors) if each.kind == "measurement" and each.max_age)
    readings = readings[(readings.sensor != silent) | (readings.time < history.start + HOUR)]  # so that `fill` speaks
    for instant, index, value in zip(
        *(each.tolist() for each in (readings.time, readings.sensor, readings.value)), strict=True
    ):
        live.listener.send(history.sensors[index].name, value, instant)
    wait_for(lambda: has_published(*TASKS), "a result of each task")
    assert [tuple(remote) for _, remote in sockets] == [("127.0.0.1", live.broker.port)]
