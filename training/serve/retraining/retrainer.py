"""Starts each round that is due in a child process, one at a time, and tells of how it went."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.keys import Keys
from training.console.live_site import LiveSite
from training.remote.gateways import Gateway, Gateways
from training.retrain.folder import Round, RoundFolder
from training.retrain.rounds import default_folder, retrain
from training.serve.child import Child
from training.serve.folder import ServeFolder
from training.serve.notifications.notification import Notification, local_time, plain
from training.serve.notifications.notifier import Notifier
from training.serve.retraining.schedule import Attempts, next_round
from training.serve.settings import RetrainingSettings
from training.terminal import note

log = logging.getLogger(__name__)
_ATTEMPTS = "attempts.json"
_LOOK_EVERY_S = 10.0
_FAILURES_BEFORE_TELLING = 2
_NICENESS = 10


@dataclass(frozen=True)
class _Plan:
    """How one gateway stands."""

    remark: str
    """A sentence or two for the digest."""
    is_problem: bool = False


class Retrainer:
    """A thread that looks at the gateways now and then. The set-up may change `settings` and `site` at any time."""

    def __init__(
        self,
        folder: ServeFolder,
        notifier: Notifier,
        settings: Callable[[], RetrainingSettings],
        site: Callable[[], LiveSite | None],
    ) -> None:
        self._folder = folder
        self._notifier = notifier
        self._settings = settings
        self._site = site
        self._plans: dict[str, _Plan] = {}
        self._child: Child | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="retraining", daemon=True)
        self._thread.start()

    def remarks(self) -> list[str]:
        return [plan.remark for plan in self._plans.values()]

    def problems(self) -> list[str]:
        return [plan.remark for plan in self._plans.values() if plan.is_problem]

    def close(self) -> None:
        """A round may be ended at any point."""
        with self._starting:
            self._stopping.set()
            if self._child:
                self._child.stop()
        self._thread.join()

    def _run(self) -> None:
        failure = ""
        while not self._stopping.wait(min(_LOOK_EVERY_S, self._settings().first_after / 2)):
            try:
                self._look()
            except KithError:  # the broker stopped answering just now
                continue
            except Exception as error:
                if repr(error) != failure:
                    log.exception("retraining failed; going on")
                failure = repr(error)
                self._plans = {"": _Plan("Retraining cannot go on; the log says why.", is_problem=True)}

    def _look(self) -> None:
        site = self._site()
        if site is None or not site.connected:
            return
        settings = self._settings()
        known = {name: each for name, each in site.gateways.statuses().items() if each.status.bundle}
        configs = {name: self._folder.root / path for name, path in settings.configs.items()}
        if not configs and len(known) == 1:
            configs = dict.fromkeys(known, self._folder.config)
        plans = {}
        for name, gateway in known.items():
            if why := _why_never(settings, site, gateway, configs.get(name)):
                is_stale = gateway.status.model_stale
                subject = f"The model of {name} is stale, and" if is_stale else name
                plans[name] = _Plan(f"{subject} is not retrained, as {why}.", is_stale)
                continue
            try:
                plans[name] = self._tend(site, name, configs[name])
            except KithError as error:
                plans[name] = _Plan(f"{name} cannot be retrained: {error}.", is_problem=True)
        self._plans = plans

    def _tend(self, site: LiveSite, name: str, config: Path) -> _Plan:
        """Runs the gateway's round if it is due."""
        folder = RoundFolder(default_folder(config), name)
        now = datetime.now(UTC)
        attempts = folder.read(_ATTEMPTS, Attempts)
        if attempts is None or attempts.since > now:
            folder.write(_ATTEMPTS, attempts := Attempts(since=now))
        gateway = site.known(name)
        is_stale = gateway.status.model_stale
        edited = datetime.fromtimestamp(config.stat().st_mtime, UTC)
        due = next_round(self._settings(), attempts, folder.rounds(), is_stale=is_stale, edited=edited, now=now)
        if due <= now and site.state(name, gateway) == "online":
            plan = _Plan(f"{name} is being retrained.")
            self._plans = self._plans | {name: plan}
            self._attempt(site.gateways, name, config, folder, attempts, is_stale)
            return plan
        last = f" The last round of {name} said: {attempts.ended.reason}" if attempts.ended else ""
        coming = f"The next round of retraining for {name} is due {local_time(due, self._notifier.zone)}."
        return _Plan(coming + last, is_problem=attempts.failures > 0)

    def _attempt(
        self, gateways: Gateways, name: str, config: Path, folder: RoundFolder, attempts: Attempts, is_stale: bool
    ) -> None:
        with self._starting:
            if self._stopping.is_set():
                return
            attempts = replace(attempts, started=datetime.now(UTC), ended=None)
            folder.write(_ATTEMPTS, attempts)
            self._child = child = Child(_one_round, gateways.broker, gateways.keys, name, config)
        try:
            ended: Round = child.result()
        except KithError as error:
            if self._stopping.is_set():
                return
            ended = Round.now(name, "failed", f"The round failed: {error}")
        log.info("retraining %s: %s", name, plain(ended.reason))
        failures = attempts.failures + 1 if ended.outcome == "failed" else 0
        folder.write(_ATTEMPTS, replace(attempts, ended=ended, failures=failures))
        if news := _news_of(ended, failures, is_stale):
            self._notifier.tell(news)


def _why_never(settings: RetrainingSettings, site: LiveSite, gateway: Gateway, config: Path | None) -> str:
    keys = site.gateways.keys
    if not settings.enabled:
        return "`retraining.enabled` is false in serve.toml"
    if not (find_spec("torch") and find_spec("onnx")):
        return "this machine lacks Kithwatch's extra `train`"
    if keys is None:
        return "`kith serve` was started without --keys"
    if gateway.status.update.site != keys.trust.keys.site:
        return "it does not trust these keys"
    if config is None:
        return "`retraining.configs` in serve.toml does not name its config"
    return "" if config.is_file() else f"there is no {config}"


def _news_of(ended: Round, failures: int, is_stale: bool) -> Notification | None:
    """One failure may be a restart of the broker. The second is told, and later ones only stand in the console."""
    name = ended.gateway
    told = Notification(title="", body=plain(ended.reason), severity="warning", subject=f"retraining/{name}")
    if failures == _FAILURES_BEFORE_TELLING:
        return replace(told, title=f"Retraining fails: {name}")
    if ended.outcome in ("deployed", "amended"):
        return replace(told, title=f"Retrained: {name}", severity="info", kind="relief")
    if ended.outcome == "waiting" and ended.bundle:
        return replace(told, title=f"A new bundle waits: {name}")
    if ended.outcome == "kept" and is_stale:
        return replace(told, title=f"The model is still stale: {name}")
    return None


def _one_round(broker: BrokerSettings, keys: Keys, name: str, config: Path) -> Round:
    """In the child."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with Gateways(broker, keys) as gateways:
        return retrain(gateways, name, config, default_folder(config), lambda line: note(plain(f"{name}: {line}")))
