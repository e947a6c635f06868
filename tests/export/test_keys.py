import base64

import pytest

from edge_runtime.commands.limits import MAX_TRUST_VERSIONS
from edge_runtime.commands.sealing import seal, unseal
from edge_runtime.errors import KithError
from edge_runtime.updates.release import admit
from edge_runtime.updates.trust import Envelope, Trust
from export import keys as key_folder
from export.keys import ROLES, Keys
from export.releases import sign_release
from tests.support.commands import kith
from tests.support.releases import PASSPHRASE, Site, version


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_private_keys_are_encrypted_private_and_never_overwritten(tmp_path, monkeypatch):
    folder = tmp_path / "keys"
    monkeypatch.setenv("KITH_PASSPHRASE", "caf\u00e9")
    kith("keys", "new", "--keys", folder)
    keys, stored = Keys.unlock(folder, "cafe\u0301"), contents(folder)
    for secret in (bytes(keys.release), bytes(keys.encryption)):
        for spelling in (secret, secret.hex().encode(), base64.b64encode(secret)[:40]):
            assert spelling not in b"".join(stored.values())
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.glob("*.key"))] == [0] * 4
    assert "already holds" in kith("keys", "new", "--keys", folder, exits=2).stderr
    monkeypatch.setenv("KITH_PASSPHRASE", "cafe")
    assert "wrong passphrase" in kith("keys", "rotate", "--keys", folder, exits=2).stderr
    assert contents(folder) == stored


def test_no_passphrase_makes_no_keys(tmp_path, monkeypatch):
    monkeypatch.delenv("KITH_PASSPHRASE", raising=False)
    assert "KITH_PASSPHRASE" in kith("keys", "new", "--keys", tmp_path / "keys", exits=2).stderr
    monkeypatch.setenv("KITH_PASSPHRASE", "")
    assert "empty" in kith("keys", "new", "--keys", tmp_path / "keys", exits=2).stderr
    assert not (tmp_path / "keys").exists()


def test_a_new_passphrase_keeps_the_keys_and_an_interrupted_change_can_be_finished(keys, monkeypatch):
    release = next(keys.folder.glob("release-*.key"))
    before = release.read_bytes()
    monkeypatch.setenv("KITH_NEW_PASSPHRASE", "battery staple")
    kith("keys", "passphrase", "--keys", keys.folder)
    release.write_bytes(before)
    kith("keys", "passphrase", "--keys", keys.folder)
    assert Keys.unlock(keys.folder, "battery staple").release == keys.release
    with pytest.raises(KithError, match="wrong passphrase"):
        Keys.unlock(keys.folder, PASSPHRASE)


def test_the_root_key_is_needed_only_to_rotate(keys):
    next(keys.folder.glob("root-*.key")).unlink()
    assert Keys.unlock(keys.folder, PASSPHRASE).release == keys.release
    assert "root key" in kith("keys", "rotate", "--keys", keys.folder, exits=2).stderr


def test_published_keys_revoke_the_old_ones_at_once(live, keys):
    site = Site(live, keys)
    site.start(version(0))
    kith("keys", "rotate", "--keys", keys.folder)
    assert len(list(keys.folder.glob("*.key"))) == 3
    assert "trust version 2" in kith("keys", "show", "--keys", keys.folder).stdout
    assert "run `kith keys publish`" in site.kith("status").stdout
    assert site.kith("keys", "publish").stdout == "gw: trust version 2 confirmed\n"
    assert "revoked key" in site.publish(sign_release(keys, version(1).to_bytes()))["reason"]


def test_the_longest_chain_with_the_largest_bundle_fits_one_packet(keys, monkeypatch):
    vault = key_folder._Vault(keys.folder, PASSPHRASE)
    monkeypatch.setattr(key_folder, "_Vault", lambda *_: vault)  # stretches the passphrase once
    monkeypatch.setattr("os.fsync", lambda _: None)
    for _ in range(MAX_TRUST_VERSIONS - 1):
        newest = Keys.rotate(keys.folder, PASSPHRASE, ROLES)
    message = sign_release(newest, bytes(64 * 2**20), ["gw", *(f"gateway-{number}" for number in range(200))])
    envelope = Envelope.from_bytes(message)
    assert len(message) < 127_000
    assert len(admit(envelope.signed, keys.trust.extended(envelope.chain), "gw", None).chunks) == 1024
    with pytest.raises(KithError, match="64 versions"):
        Keys.rotate(keys.folder, PASSPHRASE, ROLES)


def test_a_trust_file_with_any_byte_changed_is_refused_or_means_the_same(keys):
    good = keys.trust.to_bytes()
    for position in range(len(good)):
        try:
            trust = Trust.from_bytes(good[:position] + bytes([good[position] ^ 1]) + good[position + 1 :])
        except KithError:
            continue
        assert trust.keys == keys.trust.keys


def test_only_the_sites_key_unseals_and_a_sealed_bomb_is_refused(keys, other_site, monkeypatch):
    sealed = seal(bytes(2000), keys.trust.keys.encryption)
    assert unseal(sealed, keys.encryption) == bytes(2000)
    with pytest.raises(KithError, match="another key"):
        unseal(sealed, other_site.encryption)
    monkeypatch.setattr("edge_runtime.commands.sealing.MAX_REPLY_BYTES", 1000)
    with pytest.raises(KithError, match="unpacks to more"):
        unseal(sealed, keys.encryption)
