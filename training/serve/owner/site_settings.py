"""The Settings page's limits, rules and sensitivity: `kith amend`, `kith evaluate --set` and `kith deploy`."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from training.amend.amendment import Amendment, amend
from training.config.editing import Keys
from training.config.site import Site
from training.discover.accepting import accept
from training.history.infer import declared
from training.history.rows import Hint
from training.remote.gateways import Gateways
from training.remote.new_devices import decline, list_devices
from training.remote.rollout import Rollout
from training.retrain.archive import Archive
from training.retrain.folder import Busy, RoundFolder
from training.retrain.rounds import default_folder
from training.retrain.running import RunningBundle, running_bundle
from training.serve.owner.checklist import read_checklist
from training.serve.owner.jobs import PageJob
from training.serve.owner.preview import preview
from training.serve.owner.site_file import SensorEdits, SiteFile, sensor_changes, version_of
from training.serve.site_server import SiteServer

_PATIENCE_S = 600.0
_SHOWN_KEYS = ("low", "high", "lasting", "ignore", "watch_only")


class SettingsForm(msgspec.Struct, frozen=True, kw_only=True):
    """What the owner has changed. What is None, or not named, stays as site.toml has it."""

    version: str
    """Of the site.toml that the page read."""
    gateway: str = ""
    sensors: SensorEdits = {}
    rules: list[dict[str, bool | int | float | str | list[str]]] | None = None
    false_alarms_per_week: int | float | None = None
    weeks: Annotated[int, msgspec.Meta(ge=1, le=12)] = 4
    force: bool = False

    def changes(self) -> dict[Keys, object]:
        changes = sensor_changes(self.sensors)
        if self.rules is not None:
            changes["alerts", "rules"] = self.rules or None
        if self.false_alarms_per_week is not None:
            changes["alerts", "false_alarms_per_week"] = self.false_alarms_per_week
        return changes


class DeviceForm(msgspec.Struct, frozen=True, kw_only=True):
    """The owner's word on a new device."""

    gateway: str
    topic: str
    accepted: bool
    replaces: bool | None = None


class SiteSettings:
    """Edits go into site.toml first. So whatever fails after that, the page shows them as not yet deployed."""

    def __init__(self, server: SiteServer, file: SiteFile) -> None:
        self._server = server
        self._file = file

    def view(self, gateway: str) -> dict[str, Any]:
        version = version_of(self._file.text())
        site = self._file.site()
        ours = self._our_gateways()
        gateway = gateway if gateway in ours else next(iter(ours), "")
        view: dict[str, Any] = {"gateway": gateway, "gateways": ours, "tasks": [], "undeployed": [], "hindrance": ""}
        sensors = {name: declared(name, given, Hint()) for name, given in site.sensors.items() if not given.ignore}
        try:
            running = self._running(gateway).bundle
        except KithError as error:
            view["hindrance"] = str(error)
        else:
            sensors |= {sensor.name: sensor for sensor in running.manifest.sensors}
            view["tasks"] = list(running.manifest.tasks)
            try:
                view["undeployed"] = amend(running, site).changes
            except KithError as error:
                view["mistake"] = str(error)
        live = [name for name, given in site.sensors.items() if given.ignore and given.source and name not in sensors]
        sensors |= {name: declared(name, site.sensors[name], Hint()) for name in live}
        return view | {
            "version": version,
            "file": str(self._file.path),
            "false_alarms_per_week": site.alerts.false_alarms_per_week,
            "rules": site.table.get("alerts", {}).get("rules", []),
            "sensors": [_sensor_row(sensors[name], site) for name in sorted(sensors, key=str.casefold)],
        }

    def check(self, form: SettingsForm) -> None:
        """Refuses a mistake as soon as it is made."""
        site = self._file.site(self._edited(form))
        if form.gateway:
            amend(self._running(form.gateway).bundle, site)

    def save(self, form: SettingsForm) -> None:
        self._file.write(self._edited(form), form.version)

    def preview(self, job: PageJob, form: SettingsForm) -> dict[str, object]:
        site = self._file.site(self._edited(form))
        running = self._running(form.gateway)
        amendment = amend(running.bundle, site)
        rounds = self._rounds(form.gateway)
        job.report("fetching the recording")
        why_old = ""
        try:
            with suppress(Busy), rounds.held():  # a round that is running has just fetched it
                Archive(rounds.recording).pull(self._gateways(), form.gateway)
        except KithError as error:
            why_old = str(error)
        job.report("replaying the last weeks")
        bundles = running.path.read_bytes(), amendment.bundle.to_bytes()
        replayed = job.in_child(preview, *bundles, site, rounds.recording, form.weeks) if amendment.changes else None
        return _described(amendment) | {"replayed": replayed, "why_old": why_old}

    def deploy(self, job: PageJob, form: SettingsForm) -> dict[str, object]:
        text = self._edited(form)
        running = self._running(form.gateway)
        amendment = amend(running.bundle, self._file.site(text))
        self._file.write(text, form.version)
        if not amendment.changes:
            return _described(amendment) | {"state": "unchanged"}
        content = amendment.bundle.to_bytes()
        self._rounds(form.gateway).keep(content, running.bundle.digest)
        job.report("sending it to the gateway")
        rollout = Rollout(self._gateways(), _PATIENCE_S, lambda _, news: job.report(f"the gateway is {news.state}"))
        # Any other gateway's key is accepted only at a site's first deploy, as with `kith deploy`.
        rollout.recipients([form.gateway] if form.gateway == read_checklist(self._server.folder).gateway else [])
        verdict = rollout.deploy(content, [form.gateway], form.force)[form.gateway]
        outcome = {"state": verdict.state, "reason": verdict.reason} if verdict else {"state": "queued"}
        return _described(amendment) | outcome

    def devices(self, gateway: str) -> list[dict[str, object]]:
        """Those that wait for the owner's word."""
        site = self._server.site
        if not (site and site.can_ask(gateway) and site.known(gateway).status.new_devices):
            return []
        accepted = {given.source.topic for given in self._file.site().sensors.values() if given.source}
        return [
            {"topic": each.topic, "messages": each.messages, "replaces": each.replaces, "is_renamed": each.is_renamed}
            for each in list_devices(site.gateways, gateway).devices
            if not each.is_followed and each.topic not in accepted
        ]

    def decide(self, form: DeviceForm) -> list[str]:
        if form.accepted:
            return accept(self._gateways(), form.gateway, self._file.path, [form.topic], form.replaces)
        decline(self._gateways(), form.gateway, [form.topic])
        return []

    def _edited(self, form: SettingsForm) -> str:
        self._file.check_version(form.version)
        return self._file.with_changes(form.changes())

    def _gateways(self) -> Gateways:
        site = self._server.site
        if self._server.keys is None:
            raise KithError("deploying needs the site's keys; start `kith serve` with --keys")
        if not (site and site.connected):
            raise KithError("the broker is away")
        return site.gateways

    def _our_gateways(self) -> list[str]:
        """The one that set-up made comes first."""
        site = self._server.site
        if not (site and site.connected):
            return []
        made = read_checklist(self._server.folder).gateway
        ours = [name for name, each in site.gateways.statuses().items() if not site.why_closed(each)]
        return sorted(ours, key=lambda name: name != made)

    def _rounds(self, gateway: str) -> RoundFolder:
        return RoundFolder(default_folder(self._file.path), gateway)

    def _running(self, gateway: str) -> RunningBundle:
        gateways = self._gateways()
        is_known = gateway in self._our_gateways()
        running = running_bundle(gateways, gateway, self._rounds(gateway), self._file.path) if is_known else None
        if running is None:
            raise KithError("no gateway that trusts this site's keys runs a bundle yet")
        if not running.is_ours:
            raise KithError(f"{gateway} runs a bundle that is not on this machine; put it beside {self._file.path}")
        return running


def _described(amendment: Amendment) -> dict[str, object]:
    return {"changes": amendment.changes, "needs_training": amendment.needs_training}


def _sensor_row(sensor: Sensor, site: Site) -> dict[str, object]:
    stated = site.table.get("sensors", {}).get(sensor.name, {})
    facts = {key: getattr(sensor, key) for key in ("name", "kind", "unit", "place", "categories", "usual")}
    return facts | {key: stated.get(key) for key in _SHOWN_KEYS}
