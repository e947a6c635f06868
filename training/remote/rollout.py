"""Puts releases on the broker, and follows each gateway to its verdict."""

import hashlib
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import msgspec

from edge_runtime.commands.messages import brief, message_id
from edge_runtime.errors import KithError
from edge_runtime.updates.messages import CHUNKS, Approve, UpdateStatus, UpdateVerdict, release_topic, trust_topic
from edge_runtime.updates.release import Release, split
from edge_runtime.updates.trust import Envelope
from export.known_gateways import KnownGateways
from export.releases import sign_release, sign_rollback, sign_sealed_releases
from training.remote.gateways import Gateway, Gateways, Status, checked_id
from training.remote.recipients import first_keys, why_not_sealable
from training.terminal import note

Verdicts = dict[str, UpdateVerdict | None]
"""By gateway. None if it is offline, or gave no verdict in time: the release waits for it on the broker."""
_OFFLINE_GRACE_S = 5.0
_SETTLED = ("waiting", "trial", "running", "refused", "reverted")


class Rollout:
    """Deploys, rollbacks, approvals and new keys, for the gateways on one broker."""

    def __init__(self, gateways: Gateways, patience: float, report: Callable[[str, UpdateVerdict], object]) -> None:
        """`patience` is the seconds to wait with no news from a gateway. `report` hears of each change."""
        if gateways.keys is None:
            raise KithError("a release must be signed; give --keys")
        self._gateways = gateways
        self._keys = gateways.keys
        self._patience = patience
        self._report = report

    def targets(self, chosen: Sequence[str]) -> list[str]:
        """The gateways chosen, or else all that trust this site's keys."""
        if chosen:
            names = [checked_id(name) for name in dict.fromkeys(chosen)]
            self._gateways.look_up(names)
            return names
        known = self._gateways.statuses()
        if ours := [name for name, each in known.items() if each.status.update.site == self._keys.trust.keys.site]:
            return ours
        others = f" ({', '.join(known)}: no trust file, or another site's)" if known else ""
        raise KithError(
            f"no gateway on the broker {self._gateways.connection.address} trusts {self._keys.folder}{others}; "
            "start one with --trust"
        )

    def recipients(self, chosen: Sequence[str]) -> list[str]:
        """The `targets` of a sealed deploy. It first accepts the keys of those that are met for the first time."""
        names = self.targets(chosen)
        known = KnownGateways(self._keys.folder)
        if new := first_keys(known, self._keys.trust.keys.site, self._claims(), chosen):
            known.accept(new)
        for name, key in new.items():
            note(f"{name}: accepted its key {key}, which `kith-agent doctor` shows there")
        return names

    def why_unsent(self, name: str) -> str:
        """Why `deploy` would send this gateway nothing. Empty if it would."""
        known = KnownGateways(self._keys.folder)
        return why_not_sealable(known, self._keys.trust.keys.site, name, self._claims().get(name))

    def deploy(self, bundle: bytes, names: Sequence[str], force: bool = False) -> Verdicts:
        """A gateway that the bundle cannot be sealed to is sent nothing, and its verdict is a refusal that says why."""
        known = KnownGateways(self._keys.folder)
        claims = self._claims()
        digest = hashlib.sha256(bundle).hexdigest()
        verdicts: Verdicts = {}
        for name in names:
            if why := why_not_sealable(known, self._keys.trust.keys.site, name, claims.get(name)):
                unsent = UpdateVerdict(release="", state="refused", bundle=digest, reason=f"not sent: {why}")
                verdicts[name] = unsent
                self._report(name, unsent)
        if gateway_keys := {name: known.keys[name] for name in names if name not in verdicts}:
            verdicts |= self._send(*sign_sealed_releases(self._keys, bundle, gateway_keys, force, self._highest()))
        return verdicts

    def deploy_unsealed(self, bundle: bytes, names: Sequence[str], force: bool = False) -> Verdicts:
        """Whoever may subscribe can read the bundle."""
        envelope = sign_release(self._keys, bundle, names, force, self._highest())
        return self._send(dict.fromkeys(names, envelope), split(bundle))

    def roll_back(self, digests: Mapping[str, str]) -> Verdicts:
        """Each gateway returns to a bundle that it still holds."""
        above = self._highest()
        return self._send({name: sign_rollback(self._keys, digest, name, above) for name, digest in digests.items()})

    def approve(self, name: str, digest: str) -> Verdicts:
        release = self._gateways.command(name, "approve", Approve(bundle=digest))["release"]
        return self._follow({name: release}, ignored="waiting")

    def way_back(self, name: str) -> str:
        """The bundle that undoes the last deploy, or nothing. A deploy that has not taken effect is called off."""
        status = self._gateways.statuses().get(name, Gateway()).status
        verdict = status.update.verdict
        sent = _unverified(self._gateways.releases().get(name, b""))
        unseen = sent is not None and sent.sequence > status.update.sequence
        stays = unseen or (verdict and (verdict.is_pending or verdict.state == "refused"))
        return _digest(status.bundle if stays else status.update.previous)

    def ways_back(self, verdicts: Verdicts, before: Mapping[str, Status]) -> dict[str, str]:
        """The bundle for each canary to return to. One that undid the release by itself keeps its reason in status."""
        known = self._gateways.statuses()
        digests = {}
        for name, first in verdicts.items():
            now = known.get(name, Gateway()).status
            was = before[name].bundle
            verdict = now.update.on(first.release) if first else None
            was_sent = first is None or first.release
            if was_sent and not (verdict and verdict.failed and not verdict.retrying):
                # A bundle that was still on trial is not kept.
                digests[name] = _digest(was if now.bundle in (was, None) else now.update.previous)
        return {name: digest for name, digest in digests.items() if digest}

    def watch_canaries(self, verdicts: Verdicts, before: Mapping[str, Status], soak: float) -> str:
        """Why the canaries are not healthy, or nothing once all have passed their trial and run `soak` seconds."""
        began = time.monotonic()
        shown = dict(verdicts)
        offline_since: dict[str, float] = {}
        while True:
            known = self._gateways.statuses()
            now = time.monotonic()
            passed = 0
            for name, first in verdicts.items():
                gateway = known.get(name, Gateway())
                if first and not first.release:
                    return f"{name} was not sent it"
                if first is None or (verdict := gateway.status.update.on(first.release)) is None:
                    return f"{name} gave no verdict on this release"
                if verdict != shown[name]:
                    shown[name] = verdict
                    self._report(name, verdict)
                if verdict.failed:
                    return f"{name} {verdict.state} it: {brief(verdict.reason)}"
                if gateway.online:
                    offline_since.pop(name, None)
                elif now - offline_since.setdefault(name, now) > _OFFLINE_GRACE_S:
                    return f"{name} went offline"
                passed += gateway.online and verdict.state == "running"
            if passed == len(verdicts) and now - began >= soak:
                worse = (f"{name} {why}" for name in verdicts if (why := _worse(known[name].status, before[name])))
                return next(worse, "")
            self._gateways.wait_for_change(0.5)

    def publish_trust(self, names: Collection[str]) -> list[str]:
        """Tells the gateways of the newest keys, and gives those that have not confirmed it."""
        for name in names:
            self._gateways.connection.publish(trust_topic(name), self._keys.trust.to_bytes(), retain=True)
        began = time.monotonic()
        version = self._keys.trust.keys.version
        while True:
            known = self._gateways.statuses()
            behind = [name for name in names if known.get(name, Gateway()).status.update.trust_version < version]
            if (
                not any(known.get(name, Gateway()).online for name in behind)
                or time.monotonic() - began > self._patience
            ):
                return behind
            self._gateways.wait_for_change(0.5)

    def _claims(self) -> dict[str, UpdateStatus]:
        return {name: each.status.update for name, each in self._gateways.statuses().items() if each.fields}

    def _send(self, envelopes: Mapping[str, bytes], chunks: Sequence[bytes] = ()) -> Verdicts:
        connection = self._gateways.connection
        before = self._gateways.releases()
        for chunk in dict.fromkeys(chunks):
            connection.publish(CHUNKS + hashlib.sha256(chunk).hexdigest(), chunk, retain=True)
        connection.flush()
        for name, envelope in envelopes.items():
            connection.publish(release_topic(name), envelope, retain=True)
        needed = _chunks({*(before | dict(envelopes)).values()})
        for digest in _chunks({*before.values()}) - needed:
            connection.publish(CHUNKS + digest.hex(), b"", retain=True)
        connection.flush()
        return self._follow({name: message_id(envelope) for name, envelope in envelopes.items()})

    def _follow(self, releases: Mapping[str, str], ignored: str = "") -> Verdicts:
        verdicts: Verdicts = dict.fromkeys(releases)
        last_news = dict.fromkeys(releases, time.monotonic())
        last_online = last_news.copy()
        while last_news:
            known = self._gateways.statuses()
            now = time.monotonic()
            for name in list(last_news):
                gateway = known.get(name, Gateway())
                verdict = gateway.status.update.on(releases[name])
                verdict = verdict if verdict and verdict.state != ignored else None
                if verdict and verdict != verdicts[name]:
                    verdicts[name] = verdict
                    last_news[name] = now
                    self._report(name, verdict)
                last_online[name] = now if gateway.online else last_online[name]
                if verdict and verdict.state in _SETTLED:
                    del last_news[name]
                elif now - last_news[name] > self._patience or now - last_online[name] > _OFFLINE_GRACE_S:
                    verdicts[name] = None
                    del last_news[name]
            if last_news:
                self._gateways.wait_for_change(0.2)
        return verdicts

    def _highest(self) -> int:
        """Among these keys' releases on the broker. A gateway's own word for it is unsigned, so it is not used."""
        version = self._keys.trust.keys.version
        current = (release for release in signed_releases(self._gateways) if release.trust_version == version)
        return max((release.sequence for release in current), default=0)


def signed_releases(gateways: Gateways) -> list[Release]:
    """Those on the broker that the client's own keys signed."""
    assert gateways.keys
    releases = []
    for envelope in {*gateways.releases().values()}:
        with suppress(KithError):
            releases.append(gateways.keys.trust.verified("release", Envelope.from_bytes(envelope).signed, Release))
    return releases


def _unverified(envelope: bytes) -> Release | None:
    """For housekeeping only: other sites' releases, and those of revoked keys, also own chunks."""
    with suppress(KithError, ValueError, RecursionError):
        if signed := Envelope.from_bytes(envelope).signed:
            return msgspec.json.decode(signed.body, type=Release)
    return None


def _digest(claimed: str | None) -> str:
    return claimed if claimed and re.fullmatch("[0-9a-f]{64}", claimed) else ""


def _chunks(envelopes: Collection[bytes]) -> set[bytes]:
    return {digest for release in filter(None, map(_unverified, envelopes)) for digest in release.chunks}


def _worse(now: Status, before: Status) -> str:
    known = {re.sub(r"\d+", "", problem) for problem in before.problems}  # counts and spans grow by themselves
    if new := [problem for problem in now.problems if re.sub(r"\d+", "", problem) not in known]:
        return f"has a new problem: {brief(new[0])}"
    if before.sensors and now.sensors_missing - before.sensors_missing > max(now.sensors, before.sensors) / 2:
        return f"no longer hears {now.sensors_missing} of its {now.sensors} sensors"
    return ""
