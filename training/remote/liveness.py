"""Whether what a broker retains about a gateway still holds. It keeps a dead gateway's last words for ever."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime

from edge_runtime.errors import KithError
from training.remote.gateways import Gateway, Gateways

_ANSWER_S = 3.0
_STALE_AFTER_S = 180.0
"""A running gateway sends its status every minute."""
_ASKED_AT_ONCE = 32


@dataclass(frozen=True)
class Liveness:
    """A gateway as it is now, and not merely as the broker remembers it."""

    gateway: Gateway
    doubt: str = ""
    """Why its status may be out of date, as the end of a sentence that starts with its id."""


def look_up(gateways: Gateways, chosen: Sequence[str]) -> dict[str, Liveness]:
    """Of the chosen gateways, or of all. Refuses a name that the broker does not know, and a broker that knows none."""
    known = gateways.statuses()
    address = gateways.connection.address
    if absent := [name for name in chosen if name not in known]:
        raise KithError(f"the broker {address} knows of no gateway {absent[0]}; check the id, and the ACL")
    if not known:
        raise KithError(f"the broker {address} knows of no gateway; check its address, and the ACL")
    names = list(chosen or known)
    with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        return dict(zip(names, pool.map(lambda name: _check(gateways, name, known[name]), names), strict=True))


def _check(gateways: Gateways, name: str, gateway: Gateway) -> Liveness:
    """A broker that crashes sends no will, so `online` alone proves nothing."""
    last_word = f"its last status is from {gateway.status.time or 'an unknown time'}"
    if not gateway.online:
        return Liveness(gateway, f"is offline, and watches nothing; {last_word}")
    if gateways.answers(name, _ANSWER_S):
        return Liveness(gateway)
    if age_s(gateway.status.time) > _STALE_AFTER_S:
        return Liveness(replace(gateway, online=False), f"is offline, though the broker has it as online; {last_word}")
    return Liveness(gateway, f"did not answer, so it may be offline, or the ACL lets you only read; {last_word}")


def age_s(moment: str) -> float:
    """Of a status, by its `time`."""
    try:
        return time.time() - datetime.fromisoformat(moment).timestamp()
    except ValueError:
        return float("inf")
