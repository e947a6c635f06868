"""What a gateway and a workstation say about updates. It needs no cryptography, so it is cheap to load."""

from typing import Literal

import msgspec

from edge_runtime.commands.messages import brief
from edge_runtime.data.topic_names import ROOT
from edge_runtime.mqtt.topics import topic
from edge_runtime.settings import Section

CHUNKS = ROOT + "_chunks/"
"""Followed by a chunk's SHA-256. No gateway's id starts with an underscore."""
HANDED_OVER = "install.release"
"""In the state folder. `kith-agent install` leaves it for a running agent, which swaps it for ANSWER."""
ANSWER = "install.verdict"

Stage = Literal["fetching", "checking", "waiting", "trial", "running", "refused", "reverted"]


def release_topic(gateway: str) -> str:
    return topic(gateway, "update", "release")


def trust_topic(gateway: str) -> str:
    return topic(gateway, "update", "trust")


class UpdateVerdict(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far a gateway has got with a release."""

    release: str
    """Its `message_id`."""
    state: Stage
    bundle: str = ""
    reason: str = ""
    percent: int = 0
    """Of the bundle fetched."""
    retrying: bool = False
    """Refused for a cause that may pass, such as a full disk or an altered chunk."""

    @property
    def is_pending(self) -> bool:
        return self.retrying or self.state in ("fetching", "checking", "waiting")

    @property
    def failed(self) -> bool:
        return self.state in ("refused", "reverted")

    def __str__(self) -> str:
        said = {
            "fetching": f"fetching, {self.percent}%",
            "waiting": "checked, waiting for approval",
            "trial": "running, on trial",
            "refused": "refused for now" if self.retrying else "refused",
        }.get(self.state, self.state)
        return brief(f"{self.bundle[:12]} {said}{': ' if self.reason else ''}{self.reason}".strip())


class UpdateStatus(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The `update` field of a gateway's status."""

    site: str = ""
    """Empty if the gateway has no trust file."""
    trust_version: int = 0
    key: str = ""
    """The public half of the gateway's own key, in hex. Empty if it has none."""
    sequence: int = 0
    """Of the newest release admitted."""
    previous: str = ""
    """The bundle that a rollback returns to."""
    verdict: UpdateVerdict | None = None
    """On the newest release that was properly signed."""
    refused: UpdateVerdict | None = None
    """A later message that was not. It is kept apart, so that a stranger cannot hide the verdict."""

    def on(self, release: str) -> UpdateVerdict | None:
        return next((each for each in (self.verdict, self.refused) if each and each.release == release), None)


class Approve(Section, frozen=True, kw_only=True):
    """The arguments of the command `approve`."""

    bundle: str = ""
    """The start of the digest meant. Empty is whichever bundle waits."""
