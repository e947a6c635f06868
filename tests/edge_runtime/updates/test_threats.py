"""Each threat meets one real agent, which must say why it refuses and keep to its bundle."""

import hashlib
import io
import json
import shutil
import zipfile
from dataclasses import replace

import msgspec
import numpy as np
import onnx
import psutil
import pytest
from nacl.signing import SigningKey

from edge_runtime.bundle.graph import FrozenGraph
from edge_runtime.updates.release import Release
from edge_runtime.updates.trust import Envelope, Signed, sign
from export.keys import Keys
from export.releases import sign_release
from tests.support.live import Live
from tests.support.releases import PASSPHRASE, Site, chunks_of, version

RUNNING, WANTED = version(2), version(3, 100_000).to_bytes()


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_keys):
    """Its release key has been rotated once, and it has taken two releases since."""
    live = Live(tmp_path_factory.mktemp("threats"))
    shutil.copy(first_keys.folder / "trust.json", live.folder / "placed.json")
    keys = Keys.rotate(shutil.copytree(first_keys.folder, live.folder / "keys"), PASSPHRASE, ["release"])
    try:
        site = Site(live, keys)
        site.start(version(0), cwd=live.folder)
        site.older = sign_release(keys, version(1).to_bytes())
        assert site.publish(site.older, chunks_of(version(1).to_bytes()))["state"] == "trial"
        assert signed(site, RUNNING.to_bytes())["state"] == "trial"
        yield site
    finally:
        live.close()


def signed(site, content):
    return site.publish(sign_release(site.keys, content), chunks_of(content))


def release(site, /, **changes):
    body = Envelope.from_bytes(sign_release(site.keys, WANTED)).signed.body
    return msgspec.structs.replace(msgspec.json.decode(body, type=Release), **changes)


def offered(site, signature, chain=None):
    return site.publish(msgspec.json.encode(Envelope(1, chain or site.keys.trust.chain, signature)))


def changed(site, /, **changes):
    return offered(site, sign("release", release(site, **changes), [site.keys.release]))


def refused(site, verdict, *words):
    assert verdict["state"] == "refused"
    assert all(word in verdict["reason"] for word in words), verdict
    status = site.status()
    assert (status["bundle"], status["counters"]["errors"]) == (RUNNING.digest, 0)
    assert site.live.agents[0].process.poll() is None


def zipped(name, content):
    packed = io.BytesIO(version(4).to_bytes())
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def with_graph(ir_version=8, external=None):
    weight = onnx.numpy_helper.from_array(np.ones(4, np.float32), "weight")
    if external:
        onnx.external_data_helper.set_external_data(weight, external)
        weight.ClearField("raw_data")
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 4]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Add", ["x", "weight"], ["y"])], "add", [x], [y], [weight])
    model = onnx.helper.make_model(graph, ir_version=ir_version, opset_imports=[onnx.helper.make_opsetid("", 17)])
    frozen = FrozenGraph(model.SerializeToString(), (np.zeros((3, 4), np.float32),), (np.ones((3, 4), np.float32),))
    return replace(version(5), graphs={"extra": frozen}).to_bytes()


def test_unsigned(site):
    refused(site, offered(site, Signed(msgspec.json.encode(release(site)).decode())), "unsigned")


@pytest.mark.parametrize(
    "payload", [version(9).to_bytes(), b"[" * 100_000, b"\xff\xfe", b'{"format": 1}'], ids=range(4)
)
def test_not_a_release_at_all(site, payload):
    refused(site, site.publish(payload), "unsigned")


def test_wrong_key(site):
    refused(site, offered(site, sign("release", release(site), [SigningKey.generate()])), "wrong key")


def test_revoked_key(site, first_keys):
    signature = sign("release", release(site, trust_version=1), [first_keys.release])
    refused(site, offered(site, signature, first_keys.trust.chain), "revoked key")


def test_new_keys_that_the_root_did_not_sign(site):
    thief = SigningKey.generate()
    public = (bytes(thief.verify_key).hex(),)
    keys = msgspec.structs.replace(site.keys.trust.keys, version=3, root=public, release=public)
    chain = (*site.keys.trust.chain, sign("trust", keys, [thief, site.keys.release]))
    refused(site, offered(site, sign("release", release(site, trust_version=3), [thief]), chain), "root key")
    assert site.status()["update"]["trust_version"] == 2


def test_altered_manifest(site):
    envelope = json.loads(sign_release(site.keys, WANTED))
    envelope["signed"]["body"] = envelope["signed"]["body"].replace('"sequence":1', '"sequence":2')
    refused(site, site.publish(json.dumps(envelope).encode()), "altered", "signature")


def test_a_signature_made_for_a_command(site):
    refused(site, offered(site, sign("command", release(site), [site.keys.release])), "signature")


def test_altered_chunk(site):
    content = version(6, 100_000).to_bytes()
    chunks = {name: chunk[:-1] + bytes([chunk[-1] ^ 1]) for name, chunk in chunks_of(content).items()}
    refused(site, site.publish(sign_release(site.keys, content), chunks), "altered: chunk")


def test_chunks_that_are_not_the_bundle_named(site):
    envelope = site.keys.trust.wrap("release", release(site, bundle="0" * 64), site.keys.release)
    refused(site, site.publish(envelope, chunks_of(WANTED)), "altered", "do not make up")


def test_replayed_older_release(site):
    refused(site, site.publish(site.older), "replayed")


def test_older_trust_version(site):
    refused(site, changed(site, trust_version=1), "old keys")


def test_another_sites_release(site, other_site):
    refused(site, site.publish(sign_release(other_site, WANTED)), "another site")
    refused(site, changed(site, site=other_site.trust.keys.site), "another site")


def test_another_gateways_release(site):
    refused(site, changed(site, gateways=("attic",)), "another gateway")


def test_a_release_for_a_newer_agent(site):
    refused(site, changed(site, min_agent="10.0.0"), "agent too old")


def test_oversized_manifest(site):
    refused(site, site.publish(b" " * 2**20 + sign_release(site.keys, WANTED)), "oversized")


def test_oversized_bundle(site):
    refused(site, changed(site, size=2**26 + 1, chunks=(hashlib.sha256().digest(),) * 1025), "oversized", "64 MiB")


def test_endless_messages_do_not_crowd_out_the_last(site):
    for number in range(1000):
        site.live.listener.publish("kith/gw/update/release", str(number))
    refused(site, changed(site, gateways=("cellar",)), "another gateway")


def test_endless_chunk(site):
    content = version(7).to_bytes()
    chunks = dict.fromkeys(chunks_of(content), content + bytes(12 * 2**20))
    refused(site, site.publish(sign_release(site.keys, content), chunks), "oversized: chunk")


def test_zip_bomb(site):
    refused(site, signed(site, zipped("arrays/zeros.npy", bytes(129 * 2**20))), "may unpack to")


def test_escaping_path(site):
    refused(site, signed(site, zipped("../escaped", b"x")), "leads out of the bundle")
    assert not list(site.live.folder.rglob("escaped"))


def test_graph_with_external_data(site):
    """The file is in the agent's working folder, and would make the self-test pass."""
    weights = site.live.folder / "weights.bin"
    weights.write_bytes(np.ones(4, np.float32).tobytes())
    refused(site, signed(site, with_graph(external=weights.name)), "extra.onnx", "cannot load")


def test_too_new_an_ir_version(site):
    refused(site, signed(site, with_graph(ir_version=99)), "IR version")


def test_a_gateway_with_no_trust_file_refuses_and_loads_no_cryptography(live, keys):
    site = Site(live, keys)
    agent = live.agent(site.file(RUNNING))
    assert "no trust file" in site.kith("deploy", site.file(version(1)), "--gateway", "gw", exits=1).stdout
    assert site.status()["bundle"] == RUNNING.digest
    assert not any("sodium" in each.path for each in psutil.Process(agent.process.pid).memory_maps())
