"""The routes of set-up and Settings. All lie under OWNERS_PATHS, so all need the console's token."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from edge_runtime.errors import KithError
from edge_runtime.settings import MAX_CONFIG_BYTES
from training.console.endpoints import json_response, json_route, refusal
from training.serve.owner import destinations, first_bundle
from training.serve.owner.broker_form import BrokerForm, broker_view, connect
from training.serve.owner.checklist import SetUpStep
from training.serve.owner.flashing import FlashForm, zip_of
from training.serve.owner.jobs import JobKind, Jobs, PageJob
from training.serve.owner.set_up import SetUp
from training.serve.owner.site_draft import ListeningForm, ReadingForm, SiteForm
from training.serve.owner.site_file import SiteFile
from training.serve.owner.site_keys import PassphraseForm, SiteKeys
from training.serve.owner.site_settings import DeviceForm, SettingsForm, SiteSettings
from training.serve.site_server import SiteServer

T = TypeVar("T")
OWNERS_PATHS = ("/owner", "/api/owner")
"""These write files and start processes, so they need the token on loopback too."""
_ASSETS = Path(__file__).parent / "assets"


class _Named(msgspec.Struct, frozen=True):
    """A file, a destination or a gateway, for the routes that are about one."""

    name: str = ""


class _Completed(msgspec.Struct, frozen=True):
    step: SetUpStep


class OwnersPages:
    """Set-up and Settings for one `kith serve`. Closing it ends the job that is running."""

    def __init__(self, server: SiteServer) -> None:
        file = SiteFile(server.folder.config)
        self._server = server
        self._folder = server.folder
        self._file = file
        self._jobs = Jobs(server.folder.state)
        self._keys = SiteKeys(server)
        self._set_up = SetUp(server, file)
        self._settings = SiteSettings(server, file)

    def overview(self) -> dict[str, Any]:
        """The server's, and which of the two pages the console should offer."""
        try:
            is_set_up = self._set_up.reached == "finished"
        except KithError:  # the page says what is wrong, and the console must go on
            is_set_up = True
        return self._server.overview() | {"owners_page": "settings" if is_set_up else "set-up"}

    def close(self) -> None:
        self._jobs.cancel()

    def routes(self) -> list[BaseRoute]:
        return [*self._shared_routes(), *self._set_up_routes(), *self._settings_routes()]

    def _shared_routes(self) -> list[BaseRoute]:
        server = self._server
        jobs = self._jobs
        return [
            Route("/owner", lambda _: FileResponse(_ASSETS / "owner.html")),
            Mount("/owner-assets", StaticFiles(directory=_ASSETS)),
            _get("reached", lambda _: self._set_up.reached),
            _get("job", lambda _: jobs.view()),
            _post("job/cancel", _Named, lambda _: jobs.cancel()),
            _post("job/finish", _Named, lambda _: jobs.finish_early()),
            _get("broker", lambda _: broker_view(server)),
            _post("broker", BrokerForm, self._connect),
            _get("notifications", lambda _: destinations.notifications_view(server)),
            _post("notifications/add", destinations.DestinationForm, lambda form: destinations.add(server, form)),
            _post("notifications/test", _Named, lambda chosen: destinations.test(server, chosen.name)),
            _post("notifications/remove", _Named, lambda chosen: destinations.remove(server, chosen.name)),
            _post("notifications/timing", destinations.TimingForm, lambda form: destinations.set_timing(server, form)),
            _get("keys", lambda _: self._keys.view()),
            _post("keys/remove-root", _Named, lambda _: self._keys.remove_root()),
            Route("/owner-files/kithwatch-keys.zip", self._keys_backup),
        ]

    def _set_up_routes(self) -> list[BaseRoute]:
        set_up = self._set_up
        draft = set_up.draft
        step = self._step
        job = self._step_job
        return [
            step("complete", _Completed, lambda done: set_up.complete(done.step)),
            _get("sensors", lambda _: draft.sensors_view()),
            step("sensors", SiteForm, draft.save),
            job("listening", ListeningForm, lambda job, form: draft.listen(job, set_up.broker, form)),
            _get("history", lambda _: draft.history_view()),
            Route("/api/owner/exports", self._upload, methods=["PUT"]),
            step("exports/remove", _Named, lambda file: draft.remove_export(file.name)),
            job("reading", ReadingForm, draft.read_exports),
            step("pairs", dict[str, str], draft.pair),
            _get("training", lambda _: first_bundle.training_view(self._folder, self._file)),
            job("training", _Named, lambda job, _: first_bundle.train(job, self._folder, self._file)),
            _download("report.html", first_bundle.report_of(self._folder)),
            step("keys", PassphraseForm, self._keys.create),
            _get("gateway", lambda _: set_up.gateway_view()),
            step("gateway", _Named, lambda gateway: set_up.start_local_gateway(gateway.name)),
            job("flashing", FlashForm, set_up.flash),
            _download("kithwatch-gateway.zip", zip_of(self._folder)),
        ]

    def _settings_routes(self) -> list[BaseRoute]:
        settings = self._settings
        return [
            _get("settings", lambda gateway: settings.view(gateway.name)),
            _post("settings/check", SettingsForm, settings.check),
            _post("settings", SettingsForm, settings.save),
            _post("previewing", SettingsForm, self._starter("previewing", settings.preview)),
            _post("deploying", SettingsForm, self._starter("deploying", settings.deploy)),
            _get("devices", lambda gateway: settings.devices(gateway.name)),
            _post("devices", DeviceForm, settings.decide),
        ]

    def _step(self, name: str, form: type[T], act: Callable[[T], object]) -> Route:
        def checked(asked: T) -> object:
            self._check_may_step()
            return act(asked)

        return _post(name, form, checked)

    def _step_job(self, kind: JobKind, form: type[T], work: Callable[[PageJob, T], object]) -> Route:
        return self._step(kind, form, self._starter(kind, work))

    def _starter(self, kind: JobKind, work: Callable[[PageJob, T], object]) -> Callable[[T], object]:
        return lambda form: self._jobs.start(kind, lambda job: work(job, form))

    def _check_may_step(self) -> None:
        self._set_up.check_open()
        self._jobs.check_idle()

    def _connect(self, form: BrokerForm) -> None:
        self._jobs.check_idle()
        connect(self._server, form)
        self._server.restart_local_gateway()

    async def _upload(self, request: Request) -> Response:
        announced = int(request.headers.get("content-length", 0))
        try:
            self._check_may_step()
            await self._set_up.draft.exports.receive(request.query_params.get("name", ""), announced, request.stream())
        except (KithError, ClientDisconnect) as error:
            return refusal(error, 409)
        return json_response(None)

    def _keys_backup(self, _: Request) -> Response:
        try:
            headers = {"content-disposition": "attachment", "cache-control": "no-store"}
            return Response(self._keys.backup(), headers=headers, media_type="application/zip")
        except KithError as error:
            return PlainTextResponse(str(error), 404)


def _get(name: str, show: Callable[[_Named], object]) -> Route:
    return json_route("GET", f"/api/owner/{name}", _Named, show)


def _post(name: str, form: type[T], act: Callable[[T], object]) -> Route:
    return json_route("POST", f"/api/owner/{name}", form, act, MAX_CONFIG_BYTES)


def _download(name: str, path: Path) -> Route:
    def endpoint(_: Request) -> Response:
        if not path.exists():
            return PlainTextResponse("There is no such file any more.", 404)
        return FileResponse(path, filename=name, headers={"cache-control": "no-store"})

    return Route(f"/owner-files/{name}", endpoint)
