"""A state machine that does to a gateway all that a year does, beside a plain model of the alerts that it owes.

The model knows nothing of the agent's insides. It has the readings that the gateway was given, and the time in which
it could listen. Where the two may fairly differ, such as the seconds around a deadline, it demands nothing.
"""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from msgspec.structs import replace

from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND, iso, micros
from tests.support.gateway import SimulatedGateway

STEP = 10
SENSORS = (
    Sensor(name="leak", kind="state", high=0.5),
    Sensor(name="freezer", period=40, max_age=150, high=0.5),
    Sensor(name="door", kind="state", high=0.5, lasting=60),
    Sensor(name="garden", max_age=200),
)
CLEAR_AFTER = MINUTE
SLACK = 15 * SECOND
"""For the turns of the loop, a step's grace, and a ping."""
POWER_CUT_COSTS = 35 * SECOND
"""Of listening time: what came after the last checkpoint."""
BLIND_FOR = 35 * SECOND
"""The gateway takes this long to notice a silent cut."""


@dataclass
class Expected:
    """What the model knows of one sensor. Spans count only listening time."""

    sensor: Sensor
    is_beyond: bool = False
    steady_for: int = 0
    """How long it has been on that side of its limit."""
    quiet_for: int = 0
    lost_to_cuts: int = 0
    """By how much the gateway's own count of `steady_for` may fall short."""
    quiet_lost_to_cuts: int = 0
    may_be_forgotten: bool = False
    """A power cut came so soon after its last reading that the gateway need not have kept it."""
    longest_excursion: int = -1
    """Since its limit's alert was last seen to be closed."""
    queued: list[bool] = field(default_factory=list)
    longest_quiet: int = 0
    """Since its silence's alert was last seen to be closed."""
    quiet_just_ended: int = 0
    """The longest silence that a reading has ended so lately that a power cut could undo it."""
    quiet_undone: int = 0

    def hear(self, is_beyond):
        if is_beyond != self.is_beyond or self.may_be_forgotten:
            self.lost_to_cuts = self.steady_for if is_beyond == self.is_beyond else 0
        if is_beyond != self.is_beyond:
            self.steady_for = 0
        self.is_beyond, self.may_be_forgotten = is_beyond, False
        still_undoable = self.quiet_just_ended + self.quiet_for if self.quiet_for < POWER_CUT_COSTS else 0
        self.quiet_just_ended = max(still_undoable, self.quiet_for + self.quiet_undone)
        self.quiet_for = self.quiet_lost_to_cuts = self.quiet_undone = 0
        self.listen(0)

    def listen(self, span):
        self.steady_for += span
        self.quiet_for += span
        self.longest_quiet = max(self.longest_quiet, self.quiet_for + self.quiet_undone)
        if self.is_beyond:
            self.longest_excursion = max(self.longest_excursion, self.steady_for)


class AlertMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._folder = Path(tempfile.mkdtemp(prefix="kith-machine-"))
        self._patch = pytest.MonkeyPatch()
        self.gateway = SimulatedGateway(self._folder, self._patch)
        self.gateway.send("leak", "0", retain=True)  # left over from long ago, and sent again at each connection
        self.gateway.start(*SENSORS, step=STEP)
        self.expected = {sensor.name: Expected(sensor) for sensor in SENSORS}
        self.told = {}
        """By id, the last announcement of each alert that is open as far as a subscriber knows."""
        self._read = 0

    def teardown(self):
        self.gateway.kill()
        self._patch.undo()
        shutil.rmtree(self._folder)

    @property
    def is_running(self):
        return self.gateway.agent is not None

    @property
    def is_listening(self):
        return self.is_running and self.gateway.broker.reachable and self.gateway.parts.brokers.main.connected

    @rule(name=st.sampled_from(SENSORS).map(lambda sensor: sensor.name), value=st.integers(0, 1), qos=st.integers(0, 1))
    def report(self, name, value, qos):
        self.gateway.send(name, str(value), qos=qos)
        self._published(name, value, qos)

    @precondition(lambda self: self.is_listening)
    @rule(value=st.integers(0, 1))
    def report_a_backlog(self, value):
        """It is older than a reading that the gateway has just heard, so it changes nothing."""
        self.report("leak", value, 1)
        self.gateway.send("leak", {"value": 1 - value, "time": iso(self.gateway.now - 2 * HOUR)})

    @rule(seconds=st.sampled_from([1, 5, 20, 50, 90, 240]))
    def wait(self, seconds):
        self.gateway.wait(seconds * SECOND)
        for expected in self.expected.values() if self.is_listening else ():
            expected.listen(seconds * SECOND)

    @precondition(lambda self: not self.is_running)
    @rule(span=st.sampled_from([HOUR, 3 * DAY]))
    def stay_off(self, span):
        self.gateway.wait(span)

    @precondition(lambda self: self.is_running)
    @rule()
    def stop(self):
        self._miss_an_unnoticed_cut()
        self.gateway.stop()

    @precondition(lambda self: self.is_running)
    @rule()
    def kill(self):
        self._miss_an_unnoticed_cut()
        self.gateway.kill()
        for expected in self.expected.values():
            if expected.quiet_for < POWER_CUT_COSTS:
                expected.may_be_forgotten = True
                expected.quiet_undone += expected.quiet_just_ended
                expected.listen(0)
            expected.lost_to_cuts += POWER_CUT_COSTS
            expected.quiet_lost_to_cuts += POWER_CUT_COSTS

    @precondition(lambda self: not self.is_running)
    @rule(clock_error=st.sampled_from([0, 0, -HOUR, -30 * 365 * DAY]))
    def start(self, clock_error):
        self.gateway.clock.error = clock_error
        self.gateway.start()
        self._connected()

    @precondition(lambda self: self.is_running)
    @rule(clock_error=st.sampled_from([0, -HOUR, -20 * SECOND, MINUTE, 3 * DAY]))
    def set_the_clock(self, clock_error):
        self._miss_an_unnoticed_cut()
        self.gateway.step_clock(clock_error - self.gateway.clock.error)

    @precondition(lambda self: self.gateway.broker.reachable)
    @rule(silently=st.booleans())
    def cut_the_link(self, silently):
        self.gateway.cut(silently=silently)
        if silently:  # from the last bytes heard until it is noticed, the gateway may count the time either way
            for expected in self.expected.values():
                expected.lost_to_cuts += BLIND_FOR
                expected.quiet_lost_to_cuts += BLIND_FOR

    @precondition(lambda self: not self.gateway.broker.reachable)
    @rule(keep_session=st.booleans())
    def mend_the_link(self, keep_session):
        self.gateway.mend(keep_session=keep_session)
        for expected in () if keep_session else self.expected.values():
            expected.queued.clear()
        self._connected()

    @precondition(lambda self: self.is_running)
    @rule(order=st.permutations(SENSORS), unit=st.sampled_from(["", "x"]))
    def deploy(self, order, unit):
        self._miss_an_unnoticed_cut()
        self.gateway.deploy(*(replace(sensor, unit=unit) for sensor in order), step=STEP)

    @precondition(lambda self: self.is_listening)
    @rule(seconds=st.sampled_from([0, 100, 86400]))
    def snooze_without_keys(self, seconds):
        assert self.gateway.command("snooze", alert="all", seconds=seconds)["ok"]

    @precondition(lambda self: self.is_listening)
    @rule()
    def acknowledge(self):
        assert self.gateway.command("ack", alert="all")["ok"]

    @invariant()
    def the_agent_has_not_failed(self):
        assert not (self.is_running and self.gateway.parts.failures.count)

    @invariant()
    def subscribers_know_what_they_must(self):
        if not self.is_listening:
            return
        announced = self.gateway.published("kith/gw/alerts")
        for alert in announced[self._read :]:
            self.told[alert["id"]] = alert
        self._read = len(announced)
        open_ids = {alert_id for alert_id, alert in self.told.items() if alert["state"] == "open"}
        retained = self.gateway.retained_alerts()
        assert {alert["id"] for alert in retained} == open_ids
        for expected in self.expected.values():
            about = [alert for alert in retained if expected.sensor.name in alert["sensors"]]
            if expected.sensor.high:
                self._check_limit(expected, [alert for alert in about if alert["source"] == "limit"])
            if expected.sensor.max_age:
                self._check_silence(expected, [alert for alert in about if alert["source"] == "silent"])

    def _check_limit(self, expected, alerts):
        lasting = micros(expected.sensor.lasting)
        surely_for = expected.steady_for - expected.lost_to_cuts
        assert not any(alert["snoozed_until"] for alert in alerts), "an unsigned snooze hides a critical alert"
        if expected.is_beyond and (not lasting or (surely_for > lasting + SLACK and not expected.may_be_forgotten)):
            assert len(alerts) == 1, f"{expected} has no alert"
        if not expected.is_beyond and surely_for > CLEAR_AFTER + SLACK and not expected.may_be_forgotten:
            assert not alerts, f"{expected} still has its alert"
        if alerts:
            assert expected.longest_excursion >= max(0, lasting - BLIND_FOR), f"{expected} has an invented alert"
        elif not expected.is_beyond and not expected.may_be_forgotten:
            expected.longest_excursion = -1

    def _check_silence(self, expected, alerts):
        max_age = micros(expected.sensor.max_age)
        key = f"silent/{expected.sensor.name}"
        if expected.quiet_for - expected.quiet_lost_to_cuts > max_age + SLACK and not alerts:
            self.gateway.turn()
            assert any(key in snooze["keys"] for snooze in self.gateway.status["snoozes"]), f"{expected} has no alert"
        if alerts:
            assert expected.longest_quiet >= max_age - SECOND, f"{expected} has an invented silence"
        elif expected.quiet_for > CLEAR_AFTER + SLACK:
            expected.longest_quiet = expected.quiet_for + expected.quiet_undone

    def _miss_an_unnoticed_cut(self):
        """An engine that ends before it notices a silent cut has taken that time for heard."""
        if not self.gateway.broker.reachable and self.gateway.parts.brokers.main.connected:
            for expected in self.expected.values():
                expected.quiet_undone += BLIND_FOR
                expected.listen(0)

    def _published(self, name, value, qos):
        if self.is_listening:
            self.expected[name].hear(bool(value))
        elif qos and self.gateway.broker.session is not None:
            self.expected[name].queued.append(bool(value))

    def _connected(self):
        for expected in self.expected.values() if self.is_listening else ():
            for is_beyond in expected.queued:
                expected.hear(is_beyond)
            expected.queued.clear()
