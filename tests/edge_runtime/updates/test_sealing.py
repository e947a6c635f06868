"""A bundle on a broker can be read by its gateways alone, whatever anyone else publishes there."""

import json
import shutil

import pytest
from nacl.public import PrivateKey

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.updates.gateway_key import own_gateway_key, public_half, read_gateway_key
from edge_runtime.updates.messages import CHUNKS
from edge_runtime.updates.sealed_chunks import encrypt_chunks
from export.known_gateways import KnownGateways
from tests.support.commands import kith
from tests.support.releases import Bench, Site, version

BUNDLE = version(1, 200_000)
STRANGER = public_half(PrivateKey(bytes(32)))


@pytest.fixture
def site(live, keys, monkeypatch):
    monkeypatch.setattr("training.remote.rollout._OFFLINE_GRACE_S", 0.1)
    return Site(live, keys)


def retained(site, topics=CHUNKS + "+"):
    with Connection(BrokerSettings(url=site.url)) as connection:
        return [message.payload for message in connection.retained(topics)]


def claim(site, gateway, **update):
    """Anyone who may publish can do this."""
    status = {"update": {"site": site.keys.trust.keys.site} | update}
    with Connection(BrokerSettings(url=site.url)) as connection:
        connection.publish(f"kith/{gateway}/status", json.dumps(status), retain=True)


def is_readable(site):
    return any(BUNDLE.to_bytes()[100_000:100_032] in payload for payload in retained(site, "#"))


def test_two_gateways_share_chunks_that_nobody_else_can_read_and_a_new_card_must_be_accepted(site, live, keys):
    agent = site.start(None)
    site.start(None, gateway="other")
    told = site.kith("deploy", site.file(BUNDLE), "--gateway", "other")
    assert public_half(read_gateway_key(live.folder / "gw")) in told.stderr
    site.kith("deploy", site.file(BUNDLE))
    assert site.status()["bundle"] == site.status("other")["bundle"] == BUNDLE.digest
    assert len(retained(site)) == 4
    assert not is_readable(site)
    assert (live.folder / "gw/gateway.key").stat().st_mode & 0o777 == 0o600

    agent.stop()
    shutil.rmtree(live.folder / "gw")
    site.start(None)
    assert "sealed to another key" in site.wait_verdict("refused")["update"]["verdict"]["reason"]
    key = public_half(read_gateway_key(live.folder / "gw"))
    assert f"kith keys accept gw {key}" in site.kith("deploy", site.file(BUNDLE), exits=1).stdout
    kith("keys", "accept", "gw", key.upper(), "--keys", keys.folder)
    site.kith("deploy", site.file(BUNDLE))
    assert site.wait_verdict("trial")["bundle"] == BUNDLE.digest


@pytest.mark.parametrize(
    ("gateway", "update", "why"),
    [
        ("gw", {"key": STRANGER}, "its key has changed"),
        ("evil", {"key": STRANGER}, "name it once with --gateway evil"),
        ("old", {}, "upgrade its agent"),
        ("evil", {"key": "00" * 32}, "no key to seal to"),
    ],
)
def test_a_claim_on_the_broker_gets_nobody_the_bundle(site, keys, gateway, update, why):
    KnownGateways(keys.folder).accept({"gw": public_half(PrivateKey.generate())})
    claim(site, gateway, **update)
    assert why in site.kith("deploy", site.file(BUNDLE), exits=1).stdout
    assert retained(site) == retained(site, "kith/+/update/release") == []
    assert STRANGER not in kith("keys", "show", "--keys", keys.folder).stdout


def test_a_status_with_no_key_does_not_undo_the_sealing(site, keys):
    KnownGateways(keys.folder).accept({"gw": public_half(PrivateKey.generate())})
    claim(site, "gw")
    site.kith("deploy", site.file(BUNDLE), exits=3)
    assert retained(site)
    assert not is_readable(site)


def test_a_later_gateway_is_accepted_by_naming_it_until_it_is_forgotten(site, keys):
    KnownGateways(keys.folder).accept({})
    claim(site, "shed", key=STRANGER)
    site.kith("deploy", site.file(BUNDLE), "--gateway", "shed", exits=3)
    assert f"{STRANGER} shed" in kith("keys", "show", "--keys", keys.folder).stdout
    kith("keys", "forget", "shed", "--keys", keys.folder)
    assert "new to these keys" in site.kith("deploy", site.file(BUNDLE), exits=1).stdout
    assert "no gateway's key" in kith("keys", "accept", "shed", "abc", "--keys", keys.folder, exits=2).stderr


def test_a_gateway_that_was_never_seen_is_sent_a_bundle_only_unsealed(site):
    deploy = "deploy", site.file(BUNDLE), "--gateway", "gw"
    assert "has not seen it" in site.kith(*deploy, exits=1).stdout
    assert not retained(site)
    site.kith(*deploy, "--unsealed", exits=3)
    assert is_readable(site)
    site.start(None)
    assert site.wait_verdict("trial")["bundle"] == BUNDLE.digest


def test_a_sealed_transfer_goes_on_after_a_restart(keys, tmp_path):
    bench = Bench(tmp_path)
    envelope, content = bench.sealed(keys, BUNDLE)
    assert bench.deliver(envelope, content[: 2**17]).percent == 50
    again = Bench(tmp_path)
    again.wait(0)
    assert again.deliver(envelope, content[2**17 :]).state == "trial"
    assert {path.suffix for path in again.slots.folder.glob(f"{BUNDLE.digest}*")} == {".kith"}


@pytest.mark.parametrize("wrongly", [lambda _, key: encrypt_chunks(b"other", key), lambda *_: [b"not encrypted"]])
def test_signed_chunks_that_do_not_decrypt_to_the_bundle_are_refused(keys, tmp_path, monkeypatch, wrongly):
    monkeypatch.setattr("export.releases.encrypt_chunks", wrongly)
    bench = Bench(tmp_path)
    assert bench.deliver(*bench.sealed(keys, BUNDLE)).reason.startswith("altered")
    assert not bench.slots.path(BUNDLE.digest).exists()


def test_a_key_that_cannot_be_kept_or_read_is_not_announced_or_replaced(tmp_path):
    assert own_gateway_key(tmp_path / "absent") is None
    (tmp_path / "gateway.key").write_text('{"format": 2}')
    assert own_gateway_key(tmp_path) is None
    assert (tmp_path / "gateway.key").read_text() == '{"format": 2}'
