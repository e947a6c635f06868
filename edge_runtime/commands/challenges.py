"""Makes a signed command good once, and only for a short while, without a wall clock or a write to the disk."""

import os

from edge_runtime.errors import KithError

LIFE_S = 60.0


class Challenges:
    """A command quotes a random token from this run of the agent, so none outlives a restart or a restored backup.

    `now` is monotonic seconds.
    """

    def __init__(self) -> None:
        self._issued: dict[str, tuple[float, set[str]]] = {}

    def issue(self, now: float) -> str:
        """Everyone who asks within half a life gets the same token, so asking cannot fill the memory."""
        self._issued = {token: entry for token, entry in self._issued.items() if now - entry[0] < LIFE_S}
        for token, (born, _) in self._issued.items():
            if now - born < LIFE_S / 2:
                return token
        token = os.urandom(16).hex()
        self._issued[token] = now, set()
        return token

    def spend(self, token: str, nonce: str, now: float) -> None:
        born, spent = self._issued.get(token, (now - LIFE_S, set()))
        if now - born >= LIFE_S:
            raise KithError("replayed or late: the command answers no current challenge; send it again")
        if nonce in spent:
            raise KithError("replayed: this command has been applied once already")
        spent.add(nonce)
