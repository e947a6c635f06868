"""Decides who may talk to the console. It holds the site's unlocked keys, so a request is as good as a signature."""

import hmac
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

API_HEADER = "x-kithwatch"
"""No other site's page can send it, as the console answers no preflight."""
_COOKIE_KEPT_S = 365 * 86400
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """Middleware. With `token_only_under`, other paths need no token as long as they are asked for on loopback."""

    def __init__(self, token: str, port: int, token_only_under: tuple[str, ...] = ("/",)) -> None:
        self._token = token
        self._cookie = f"kithwatch-{port}"  # browsers share a host's cookies between its ports
        self._guarded_paths = token_only_under if token else ()

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._turned_away(request) or await answer(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("cache-control", "no-store" if _is_api(request) else "no-cache")
        return response

    def _turned_away(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        path = request.scope["path"]
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("Only the console's own page may call it.", 403)
        if _is_api(request) and API_HEADER not in request.headers:
            return PlainTextResponse("Only the console's own page may call it.", 403)
        if path == "/" and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse(".", 303)  # takes the token out of the address bar
            response.set_cookie(self._cookie, self._token, _COOKIE_KEPT_S, httponly=True, samesite="lax")
            return response
        if self._is_token(request.cookies.get(self._cookie, "")):
            return None
        if path.startswith(self._guarded_paths):
            return PlainTextResponse("This needs the console's token. Open the address printed at its start.", 401)
        # Another site can point its own name at 127.0.0.1. It has no token.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            return PlainTextResponse("Open the console as localhost, or give it a token.", 403)
        return None

    def _is_token(self, given: str) -> bool:
        return bool(self._token) and hmac.compare_digest(given.encode(), self._token.encode())


def _is_api(request: Request) -> bool:
    return request.scope["path"].startswith("/api/")
