"""The console's routes. Each action is the function that the command of the same name calls."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edge_runtime.alerts.commands import Acknowledge, Maintenance, Snooze
from edge_runtime.errors import KithError
from edge_runtime.teaching.messages import Nothing, Teach, Which
from edge_runtime.times import DAY, NEVER, SECOND
from training.console import views
from training.console.fleet import Fleet
from training.console.guard import Guard
from training.remote import alerts as alert_control
from training.remote import teaching
from training.report import ASSETS as SHARED_ASSETS

T = TypeVar("T")
_ASSETS = Path(__file__).parent / "assets"
_MAX_BODY_BYTES = 16 * 1024


class _Range(msgspec.Struct, frozen=True):
    """In milliseconds. With no end it follows the present."""

    span: Annotated[int, msgspec.Meta(ge=SECOND // 1000, le=366 * DAY // 1000)] = DAY // 1000
    end: Annotated[int, msgspec.Meta(ge=0, le=NEVER // 4000)] = 0
    sensor: str = ""

    @property
    def instants(self) -> tuple[int, int | None]:
        return 1000 * self.span, 1000 * self.end or None


def console_app(fleet: Fleet, guard: Guard) -> Starlette:
    reach = fleet.reachable
    routes = [
        Route("/", lambda _: FileResponse(_ASSETS / "index.html")),
        Mount("/assets", StaticFiles(directory=_ASSETS)),
        Route("/theme.css", lambda _: FileResponse(SHARED_ASSETS / "theme.css")),
        Route("/api/fleet", lambda _: _json(views.overview(fleet))),
        _api("GET", "sensors", Nothing, lambda gateway, _: views.sensors(fleet, gateway)),
        _api("GET", "trends", _Range, lambda gateway, asked: views.trends(fleet, gateway, *asked.instants)),
        _api("GET", "chart", _Range, lambda gateway, asked: views.chart(fleet, gateway, asked.sensor, *asked.instants)),
        _api("GET", "journal", _Range, lambda gateway, asked: views.journal(fleet, gateway, *asked.instants)),
        _api("GET", "examples", Nothing, lambda gateway, _: teaching.list_lessons(reach(gateway), gateway)),
        _api("POST", "teach", Teach, lambda gateway, asked: teaching.teach(reach(gateway), gateway, asked)),
        _api("POST", "undo", Which, lambda gateway, asked: teaching.undo(reach(gateway), gateway, asked.example)),
        _api(
            "POST",
            "ack",
            Acknowledge,
            lambda gateway, asked: alert_control.acknowledge(reach(gateway), gateway, asked.alert),
        ),
        _api(
            "POST",
            "snooze",
            Snooze,
            lambda gateway, asked: alert_control.snooze(reach(gateway), gateway, asked.alert, asked.seconds),
        ),
        _api(
            "POST",
            "maintenance",
            Maintenance,
            lambda gateway, asked: alert_control.maintain(reach(gateway), gateway, asked.seconds),
        ),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def _api(method: str, name: str, arguments: type[T], act: Callable[[str, T], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                asked = msgspec.convert(dict(request.query_params), arguments, strict=False)
            else:
                asked = msgspec.json.decode(await _body(request), type=arguments)
        except (ValueError, RecursionError) as error:
            return _json({"error": str(error)}, 400)
        try:
            return _json(await run_in_threadpool(act, request.path_params["gateway"], asked))
        except KithError as error:
            return _json({"error": str(error)}, 409)

    return Route(f"/api/gateways/{{gateway}}/{name}", endpoint, methods=[method])


async def _body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _MAX_BODY_BYTES:
            raise ValueError(f"a request may be {_MAX_BODY_BYTES // 1024} KiB at most")
    return body


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
