"""Set-up from end to end: which step may follow which, and the gateway that it ends in."""

import socket
from typing import Any

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from training.config.editing import Keys
from training.remote.gateways import checked_id
from training.retrain.folder import RoundFolder
from training.retrain.rounds import default_folder
from training.serve.owner import first_bundle
from training.serve.owner.checklist import STEPS, SetUpStep, begin, read_checklist, tick
from training.serve.owner.flashing import FlashForm, flash, zip_of
from training.serve.owner.jobs import PageJob
from training.serve.owner.site_draft import SiteDraft
from training.serve.owner.site_file import SiteFile
from training.serve.site_server import SiteServer


class SetUp:
    """Once it has finished it changes nothing more, so a page that was left open cannot draft over a live site."""

    def __init__(self, server: SiteServer, file: SiteFile) -> None:
        self.draft = SiteDraft(server.folder, file)
        self._server = server
        self._folder = server.folder
        self._file = file

    @property
    def broker(self) -> BrokerSettings:
        if self._server.broker is None:
            raise KithError("connect to the broker first")
        return self._server.broker

    @property
    def reached(self) -> SetUpStep:
        return read_checklist(self._folder).reached

    def check_open(self) -> None:
        if self.reached == "finished":
            raise KithError("set-up has finished; open the Settings page")
        begin(self._folder)

    def complete(self, step: SetUpStep) -> None:
        if STEPS.index(step) > STEPS.index(self.reached):
            raise KithError(f"finish the step `{self.reached}` first")
        if step == "broker" and not (self._server.site and self._server.site.connected):
            raise KithError(f"the broker {self.broker.address} is not connected")
        if step == "history":
            self.draft.check_complete()
        if step in ("training", "gateway"):
            self._check_bundle()
        if step == "gateway":
            if not read_checklist(self._folder).gateway:
                raise KithError("start a gateway on this machine, or make the files for one")
            zip_of(self._folder).unlink(missing_ok=True)
        if step == self.reached:
            tick(self._folder, reached=STEPS[STEPS.index(step) + 1])

    def start_local_gateway(self, gateway: str) -> None:
        self._prepare(gateway)
        self._choose(gateway, {("local_gateway", "gateway"): gateway})

    def flash(self, job: PageJob, form: FlashForm) -> None:
        self._prepare(form.gateway)
        flash(job, self._folder, self.broker, form)
        self._choose(form.gateway, {("local_gateway",): None})

    def gateway_view(self) -> dict[str, Any]:
        name = read_checklist(self._folder).gateway
        site = self._server.site
        known = site.gateways.statuses().get(name) if site and site.connected else None
        local = self._server.local_gateway
        return {
            "id": name,
            "is_local": local is not None,
            "has_zip": zip_of(self._folder).exists(),
            "is_online": bool(site and known and site.state(name, known) == "online" and not site.why_closed(known)),
            "sensors": known.status.sensors if known else 0,
            "problem": local.problem if local else "",
            "host": socket.gethostname(),
        }

    def _choose(self, gateway: str, settings: dict[Keys, object]) -> None:
        """One that was started here before is uninstalled, or it would be notified as away from then on."""
        if earlier := self._server.local_gateway:
            earlier.uninstall()
        self._folder.change_settings(settings)
        tick(self._folder, gateway=gateway)
        self._server.apply_settings()
        self._server.restart_local_gateway()

    def _check_bundle(self) -> None:
        if not first_bundle.is_current(self._folder, self._file):
            raise KithError(f"no bundle has been made from {self._file.path.name} as it is now; go to Training")

    def _prepare(self, gateway: str) -> None:
        try:
            checked_id(gateway)
        except KithError:
            raise KithError("a gateway's name has up to 64 letters, digits, and . _ -") from None
        self._check_bundle()
        site = self._server.site
        if self._server.keys is None:
            raise KithError("make the site's keys first")
        if not (site and site.connected):
            raise KithError(f"the broker {self.broker.address} is not connected")
        if gateway in site.gateways.statuses() and gateway != read_checklist(self._folder).gateway:
            raise KithError(f"the broker knows a gateway {gateway} already; choose another name")
        # There, Settings and rounds find the bundle that the gateway starts with.
        RoundFolder(default_folder(self._file.path), gateway).keep(self._folder.first_bundle.read_bytes())
