"""What the agent is made of: its parts, and its services in order, each with the parts that it needs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.feeder import Feeder
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.reception import Reception
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service, Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.parts.switching import Switcher
from edge_runtime.agent.services.accepting import Accepting
from edge_runtime.agent.services.births import Births
from edge_runtime.agent.services.care_month import CareMonth
from edge_runtime.agent.services.commands import CommandDesk
from edge_runtime.agent.services.home_assistant import HomeAssistant
from edge_runtime.agent.services.journal import Journalling
from edge_runtime.agent.services.last_readings import LastReadings
from edge_runtime.agent.services.last_states import LastStates
from edge_runtime.agent.services.memory import MemoryTrimming
from edge_runtime.agent.services.metrics import Metrics
from edge_runtime.agent.services.misfits import Misfits
from edge_runtime.agent.services.muting import Muting
from edge_runtime.agent.services.new_devices import NewDevices
from edge_runtime.agent.services.no_data import NoData
from edge_runtime.agent.services.no_updates import NoUpdates
from edge_runtime.agent.services.pull import Pulling
from edge_runtime.agent.services.rate_watch import RateWatch
from edge_runtime.agent.services.results import ChangedResults, EveryResult
from edge_runtime.agent.services.retained_alerts import RetainedAlerts
from edge_runtime.agent.services.self_check import SelfCheck
from edge_runtime.agent.services.task_states import TaskStates
from edge_runtime.agent.services.teaching import Teaching
from edge_runtime.agent.services.viewing import Viewing
from edge_runtime.agent.services.watchdog import Watchdog
from edge_runtime.storage.recording import Recording
from edge_runtime.storage.store import Store
from edge_runtime.worker import Mailbox, Worker

if TYPE_CHECKING:
    from edge_runtime.updates.trust_store import TrustStore

_WORKER_BACKLOG = 16


class Parts:
    """Everything that services share. Only the agent's loop and this module see it whole."""

    def __init__(self, config: GatewayConfig) -> None:
        self.config = config
        self.clock = WallClock()
        self.failures = Failures()
        self.mailbox = Mailbox()
        self.worker = Worker("worker", self.mailbox, _WORKER_BACKLOG)
        self.services = Services(self.failures)
        self.running = Running(self.clock, on_data_time=config.clock == "data")
        self.intake = Intake(config, self.clock)
        self.brokers = Brokers(config, self.intake, self.services, self.mailbox)
        self.store = Store(config.folder)
        self.recording = Recording(config.folder, config.recording)
        self.recorder = Recorder(self.recording, config.recording.flush, self.running, self.intake, self.mailbox)
        self.status = StatusBoard(
            config.gateway, self.running, self.brokers, self.intake, self.recorder, self.failures, self.services
        )
        self.alerts = AlertDesk(self.running, self.brokers, self.store, self.status, self.services)
        self.feeder = Feeder(self.running, self.recorder, self.alerts, self.failures)
        self.reception = Reception(self.running, self.brokers, self.intake, self.feeder)
        self.switcher = Switcher(
            self.running,
            self.intake,
            self.brokers,
            self.recorder,
            self.feeder,
            self.reception,
            self.alerts,
            self.status,
            self.services,
            self.worker,
            self.failures,
        )
        self.services.listed += _services(self)


def _services(parts: Parts) -> list[Service]:
    """Hooks are called in this order. None stands for a service that this gateway's config has no use for."""
    config = parts.config
    running = parts.running
    brokers = parts.brokers
    intake = parts.intake
    store = parts.store
    recorder = parts.recorder
    worker = parts.worker
    mailbox = parts.mailbox
    alerts = parts.alerts
    status = parts.status
    trust = _trust(config)
    listed: list[Service | None] = [
        # Alerts come first, so that the others find them up to date.
        alerts,
        RetainedAlerts(running, brokers, alerts),
        Muting(running, alerts, status),
        Accepting(running, alerts),
        RateWatch(running, alerts),
        LastStates(running, brokers, intake, recorder),
        SelfCheck(running, brokers, recorder, alerts, parts.failures),
        Births(config.sparkplug, running, brokers, intake, alerts, status),
        Misfits(config.sources, running, brokers, store, alerts),
        NoData(config.no_data_after, running, brokers, intake, parts.recording, store, alerts),
        TaskStates(running, store),
        # Teaching comes before Home Assistant, whose entities list the taught labels.
        Teaching(config.folder, running, store, recorder, worker, alerts, status),
        EveryResult(brokers) if config.publish == "every" else ChangedResults(brokers, store, config.heartbeat),
        CareMonth(running, brokers),
        HomeAssistant(config, running, brokers, store, alerts),
        CommandDesk(config, trust, parts.clock, brokers, parts.services, worker, mailbox, status, parts.failures),
        Pulling(running, recorder),
        Journalling(config.recording.keep, running, store) if trust else None,
        Viewing(running, recorder) if trust else None,
        NewDevices(config, running, brokers, intake, store, status, mailbox) if trust and config.new_devices else None,
        _updating(parts, trust) if trust else NoUpdates(config, status),
        LastReadings(config.folder, running, recorder, worker),
        Metrics(config.metrics_file, brokers, status, mailbox) if config.metrics_file else None,
        MemoryTrimming(),
        # The watchdog comes last: its sign of life says that every other service has had its turn.
        Watchdog.asked_for(os.environ),
    ]
    return [service for service in listed if service]


def _trust(config: GatewayConfig) -> TrustStore | None:
    """A gateway with no trust file is spared the memory that cryptography and the updater take."""
    if config.trust is None:
        return None
    from edge_runtime.updates.trust_store import TrustStore

    return TrustStore(config.trust, config.folder)


def _updating(parts: Parts, trust: TrustStore) -> Service:
    from edge_runtime.agent.services.updating import Updating

    return Updating(
        parts.config,
        trust,
        parts.running,
        parts.brokers,
        parts.recorder,
        parts.switcher,
        parts.status,
        parts.failures,
        parts.mailbox,
    )
