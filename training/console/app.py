"""The console's routes. Each action is the function that the command of the same name calls."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import FileResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from edge_runtime.alerts.commands import Accept, Acknowledge, Maintenance, Snooze
from edge_runtime.errors import KithError
from edge_runtime.teaching.messages import ExampleChoice, Teach
from edge_runtime.times import DAY, NEVER, SECOND
from training.console import journal_views, lessons, sensor_views
from training.console.care import care_view
from training.console.endpoints import json_route
from training.console.graph_view import graph
from training.console.guard import Guard
from training.console.live_site import LiveSite
from training.console.overview import overview
from training.remote import alerts
from training.report import ASSETS as SHARED_ASSETS

T = TypeVar("T")
_ASSETS = Path(__file__).parent / "assets"


class _Range(msgspec.Struct, frozen=True):
    """In milliseconds. With no end it follows the present."""

    span: Annotated[int, msgspec.Meta(ge=SECOND // 1000, le=366 * DAY // 1000)] = DAY // 1000
    end: Annotated[int, msgspec.Meta(ge=0, le=NEVER // 4000)] = 0
    sensor: str = ""

    @property
    def instants(self) -> tuple[int, int | None]:
        return 1000 * self.span, 1000 * self.end or None


class _Page(msgspec.Struct, frozen=True):
    gateway: str = ""
    """The one whose page is open."""


class Console:
    """The console's pages. `kith serve` may have a site only later, and adds `more_overview` to every page."""

    def __init__(self, site: Callable[[], LiveSite | None], more_overview: Callable[[], dict[str, Any]] = dict) -> None:
        self._site = site
        self._more_overview = more_overview

    def app(self, guard: Guard, more_routes: Sequence[BaseRoute] = ()) -> Starlette:
        view = self._view
        command = self._command
        routes = [
            Route("/", lambda _: FileResponse(_ASSETS / "index.html")),
            Mount("/assets", StaticFiles(directory=_ASSETS)),
            Route("/theme.css", lambda _: FileResponse(SHARED_ASSETS / "theme.css")),
            json_route("GET", "/api/fleet", _Page, self._overview),
            view("sensors", lambda site, gateway, _: sensor_views.sensors(site, gateway)),
            view("trends", lambda site, gateway, asked: sensor_views.trends(site, gateway, *asked.instants)),
            view(
                "chart", lambda site, gateway, asked: sensor_views.chart(site, gateway, asked.sensor, *asked.instants)
            ),
            view("graph", lambda site, gateway, asked: graph(site, gateway, asked.sensor)),
            view("timeline", lambda site, gateway, asked: journal_views.timeline(site, gateway, *asked.instants)),
            view("cleared", lambda site, gateway, asked: journal_views.cleared(site, gateway, asked.instants[0])),
            view("care", lambda site, gateway, _: care_view(site.overheard.of(gateway))),
            view("examples", lambda site, gateway, _: lessons.lessons(site, gateway)),
            command("teach", Teach, lessons.teach),
            command("undo", ExampleChoice, lambda site, gateway, asked: lessons.undo(site, gateway, asked.example)),
            command("ack", Acknowledge, _acknowledge),
            command("accept", Accept, _accept),
            command("snooze", Snooze, _snooze),
            command("maintenance", Maintenance, _maintain),
        ]
        return Starlette(routes=[*routes, *more_routes], middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])

    def _overview(self, page: _Page) -> dict[str, Any]:
        nothing_yet = {"broker": "", "connected": False, "gateways": []}
        site = self._site()
        return (overview(site, page.gateway) if site else nothing_yet) | self._more_overview()

    def _connected_site(self) -> LiveSite:
        if (site := self._site()) is None:
            raise KithError("no broker is connected")
        return site

    def _view(self, name: str, show: Callable[[LiveSite, str, _Range], object]) -> Route:
        def act(asked: _Range, gateway: str) -> object:
            return show(self._connected_site(), gateway, asked)

        return json_route("GET", f"/api/gateways/{{gateway}}/{name}", _Range, act)

    def _command(self, name: str, arguments: type[T], send: Callable[[LiveSite, str, T], object]) -> Route:
        def act(asked: T, gateway: str) -> object:
            return send(self._connected_site(), gateway, asked)

        return json_route("POST", f"/api/gateways/{{gateway}}/{name}", arguments, act)


def _acknowledge(site: LiveSite, gateway: str, asked: Acknowledge) -> object:
    return alerts.acknowledge(site.reachable(gateway), gateway, asked.alert, asked.undo)


def _accept(site: LiveSite, gateway: str, asked: Accept) -> object:
    return alerts.accept(site.reachable(gateway), gateway, asked.alert)


def _snooze(site: LiveSite, gateway: str, asked: Snooze) -> object:
    return alerts.snooze(site.reachable(gateway), gateway, asked.alert, asked.seconds)


def _maintain(site: LiveSite, gateway: str, asked: Maintenance) -> object:
    return alerts.maintain(site.reachable(gateway), gateway, asked.seconds)
