"""Turns a function into a JSON route: typed arguments in, a refusal's reason out."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edge_runtime.errors import KithError

T = TypeVar("T")
MAX_BODY_BYTES = 16 * 1024


def json_route(
    method: str, path: str, arguments: type[T], act: Callable[..., object], most_bytes: int = MAX_BODY_BYTES
) -> Route:
    """`act` runs on a worker thread. It gets the arguments, and then the path's parameters."""

    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                asked = msgspec.convert(dict(request.query_params), arguments, strict=False)
            else:
                asked = msgspec.json.decode(await _body(request, most_bytes), type=arguments)
        except (ValueError, RecursionError) as error:
            return refusal(error, 400)
        try:
            return json_response(await run_in_threadpool(act, asked, *request.path_params.values()))
        except KithError as error:
            return refusal(error, 409)

    return Route(path, endpoint, methods=[method])


def json_response(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def refusal(reason: object, status: int) -> Response:
    return json_response({"error": str(reason)}, status)


async def _body(request: Request, most_bytes: int) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > most_bytes:
            raise ValueError(f"a request may be {most_bytes // 1024} KiB at most")
    return bytes(body)
