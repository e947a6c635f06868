"""The updater's decisions, with no broker."""

import msgspec
import pytest

from edge_runtime.errors import KithError
from edge_runtime.updates.release import Release
from edge_runtime.updates.trust import Envelope
from export.keys import Keys
from export.releases import sign_release, sign_rollback
from tests.support.releases import PASSPHRASE, Bench, chunks_of, version

A, B, C = version(0), version(1, 300_000), version(2)


@pytest.fixture
def bench(tmp_path, keys):
    return Bench(tmp_path, A)


def held(bench):
    return {path.stem for path in bench.slots.folder.iterdir() if path.suffix in (".kith", ".part")}


def test_an_update_outlives_a_restart_and_the_retained_release_does_not_reload_it(tmp_path, bench, keys):
    envelope = sign_release(keys, B.to_bytes())
    assert bench.deliver(envelope, B.to_bytes()).state == "trial"
    bench.wait(599)
    assert bench.deliver(envelope).state == "trial"
    bench.wait(1)
    again = Bench(tmp_path, A)
    assert (again.deliver(envelope).state, again.running.digest) == ("running", B.digest)
    assert (bench.switches, again.switches) == (1, 0)


def test_another_bundle_on_the_command_line_wins_and_the_retained_release_leaves_it(tmp_path, bench, keys):
    envelope = sign_release(keys, B.to_bytes())
    bench.deliver(envelope, B.to_bytes())
    again = Bench(tmp_path, C)
    again.deliver(envelope, B.to_bytes())
    assert again.running.digest == C.digest == Bench(tmp_path).running.digest


def test_a_transfer_resumes_after_a_restart_and_mends_what_the_disk_lost(tmp_path, bench, keys):
    chunks = chunks_of(B.to_bytes())
    names = list(chunks)
    bench.updater.offer(sign_release(keys, B.to_bytes()))
    for name in (names[3], names[0], names[3], names[1]):
        bench.updater.add_chunk(name, chunks[name])
    assert bench.updater.status.verdict.percent == 60
    with bench.slots.path(B.digest, ".part").open("r+b") as file:
        file.write(b"lost")
    again = Bench(tmp_path, A)
    again.wait(0)
    assert again.updater.missing == [names[0], names[2], names[4]]
    for name in again.updater.missing:
        again.updater.add_chunk(name, chunks[name])
    assert again.running.to_bytes() == B.to_bytes()


def test_a_rollback_stays_rolled_back_and_cannot_be_undone_by_another(tmp_path, bench, keys):
    update = sign_release(keys, B.to_bytes())
    bench.deliver(update, B.to_bytes())
    bench.wait(600)
    assert bench.deliver(sign_rollback(keys, A.digest, "gw")).state == "running"
    again = Bench(tmp_path, A)
    assert "replayed" in again.deliver(update, B.to_bytes()).reason
    assert "not held" in again.deliver(sign_rollback(keys, B.digest, "gw")).reason
    assert again.running.digest == A.digest


def test_a_bundle_still_on_trial_never_becomes_the_one_to_return_to(bench, keys):
    bench.deploy(keys, B)
    bench.deploy(keys, C)
    assert held(bench) == {A.digest, C.digest}
    bench.updater.fail(C.digest, "crashed: for the test")
    assert (bench.running.digest, held(bench)) == (A.digest, {A.digest})


def test_a_failure_after_the_trial_reverts_nothing(bench, keys):
    bench.deploy(keys, B)
    bench.wait(600)
    bench.updater.fail(B.digest, "crashed: for the test")
    assert bench.running.digest == B.digest


def test_a_failed_bundle_is_quarantined_until_it_is_forced(bench, keys):
    bench.objection = "too slow"
    assert bench.deploy(keys, B).state == "refused"
    bench.objection = ""
    assert bench.deploy(keys, B).reason == "quarantined: it failed before (too slow)"
    assert held(bench) == {A.digest}
    assert bench.deploy(keys, B, force=True).state == "trial"


def test_a_bundle_that_the_agent_cannot_start_leaves_the_record_as_it_was(tmp_path, keys, monkeypatch):
    Bench(tmp_path, A).deploy(keys, B)
    monkeypatch.setattr(Bench, "switch", lambda *_: 1 / 0)
    bench = Bench(tmp_path, A)
    assert "ZeroDivisionError" in bench.deploy(keys, C).reason
    assert (bench.slots.record.active, bench.slots.record.previous) == (B.digest, A.digest)
    assert held(bench) == {A.digest, B.digest}


def test_a_bundle_that_rots_on_the_disk_gives_way_and_can_be_deployed_again(tmp_path, bench, keys):
    bench.deploy(keys, B)
    bench.wait(600)
    with bench.slots.path(B.digest).open("r+b") as file:
        file.seek(200_000)
        file.write(b"rot")
    again = Bench(tmp_path)
    assert again.running.digest == A.digest
    assert "no longer loads" in again.updater.status.verdict.reason
    assert again.deploy(keys, B).state == "trial"


def test_approval_is_awaited_across_a_restart_and_is_for_one_release(tmp_path, keys):
    first = Bench(tmp_path, A, approval=True).deploy(keys, B)
    bench = Bench(tmp_path, A, approval=True)
    bench.wait(0)
    assert (bench.updater.status.verdict, first.state) == (first, "waiting")
    second = bench.deploy(keys, C)
    bench.updater.approve(first.release)
    assert bench.running.digest == A.digest
    bench.updater.approve(second.release)
    assert bench.running.digest == C.digest


def test_a_release_that_waits_dies_with_its_key(tmp_path, keys):
    bench = Bench(tmp_path, A, approval=True)
    waiting = bench.deploy(keys, B)
    bench.trust.learn(Keys.rotate(keys.folder, PASSPHRASE, ["release"]).trust.chain)
    bench.updater.approve(waiting.release)
    assert "old keys" in bench.updater.status.verdict.reason
    assert bench.running.digest == A.digest


def test_only_new_keys_undo_a_huge_number_and_the_revocation_outlives_a_restart(tmp_path, bench, keys):
    release = msgspec.json.decode(Envelope.from_bytes(sign_release(keys, B.to_bytes())).signed.body, type=Release)
    bench.deliver(keys.trust.wrap("release", msgspec.structs.replace(release, sequence=2**53), keys.release))
    assert "replayed" in bench.deploy(keys, C).reason
    Keys.rotate(keys.folder, PASSPHRASE, ["root"])
    assert bench.deploy(Keys.rotate(keys.folder, PASSPHRASE, ["release"]), C).state == "trial"
    assert "revoked key" in Bench(tmp_path, A).deploy(keys, B).reason


def test_placing_another_trust_file_starts_afresh(tmp_path, bench, keys, other_site):
    bench.deploy(Keys.rotate(keys.folder, PASSPHRASE, ["release"]), B)
    (tmp_path / "placed.json").write_bytes(other_site.trust.to_bytes())
    assert Bench(tmp_path, A).deploy(other_site, C).state == "trial"


def test_a_record_of_a_newer_format_is_left_alone(tmp_path, bench):
    (bench.slots.folder / "record.json").write_text('{"format": 2}')
    with pytest.raises(KithError, match="format 2"):
        Bench(tmp_path, A)


def test_a_flipped_bit_in_the_recorded_release_does_not_stop_the_start(tmp_path, bench, keys):
    envelope = sign_release(keys, B.to_bytes())
    bench.deliver(envelope, B.to_bytes())
    bench.wait(600)
    bench.slots.commit(release=bench.slots.record.release.replace("sequence", "sequenge"))
    again = Bench(tmp_path, A)
    assert (again.deliver(envelope).state, again.running.digest, again.switches) == ("running", B.digest, 0)


def test_a_damaged_copy_of_the_bundle_before_is_fetched_again(bench, keys):
    bench.deploy(keys, B)
    bench.wait(600)
    bench.deploy(keys, C)
    bench.slots.path(B.digest).write_bytes(b"rot")
    assert bench.deploy(keys, B).state == "running"
    assert bench.running.to_bytes() == B.to_bytes()


def test_a_rollback_is_not_barred_by_a_refused_deploy_of_the_same_bundle(bench, keys):
    bench.deploy(keys, B)
    bench.objection = "alert flood"
    assert bench.deploy(keys, A).state == "refused"
    bench.objection = ""
    assert bench.deliver(sign_rollback(keys, A.digest, "gw")).state == "running"


def test_a_bundle_that_follows_the_first_at_once_has_a_trial_too(tmp_path, keys):
    bench = Bench(tmp_path)
    bench.deploy(keys, B)
    assert bench.deploy(keys, C).state == "trial"
    bench.updater.fail(C.digest, "crashed: for the test")
    assert bench.running.digest == B.digest


def test_an_error_in_the_first_bundle_does_not_leave_the_gateway_with_none(tmp_path, keys):
    bench = Bench(tmp_path)
    bench.deploy(keys, B)
    bench.updater.fail(B.digest, "crashed: for the test")
    assert bench.updater.status.verdict.state == "trial"
    assert Bench(tmp_path).running.digest == B.digest


@pytest.mark.parametrize("at_first", [True, False])
def test_a_forced_bundle_stays_forced_when_a_later_release_is_refused(bench, keys, at_first):
    bench.deploy(keys, B, force=at_first)
    if not at_first:
        bench.deploy(keys, B, force=True)
    bench.objection = "too slow"
    bench.deploy(keys, C)
    bench.wait(600)
    assert (bench.running.digest, bench.slots.record.trial) == (B.digest, None)


def test_the_verdict_says_when_the_command_line_has_taken_over(tmp_path, bench, keys):
    bench.deploy(keys, B)
    verdict = Bench(tmp_path, C).updater.status.verdict
    assert (verdict.state, "command line" in verdict.reason) == ("reverted", True)


def test_losing_the_learned_keys_does_not_let_a_revoked_release_back_in(tmp_path, bench, keys):
    old = sign_release(keys, C.to_bytes())
    bench.deploy(Keys.rotate(keys.folder, PASSPHRASE, ["release"]), B)
    (bench.state / "learned-trust.json").write_text("rot")
    again = Bench(tmp_path, A)
    assert "replayed" in again.deliver(old, C.to_bytes()).reason
    assert again.running.digest == B.digest


def test_a_huge_number_seen_on_the_broker_does_not_outlive_the_keys(bench, keys):
    bench.deploy(keys, B, above=2**53 - 1)
    with pytest.raises(KithError, match="kith keys rotate"):
        sign_release(keys, C.to_bytes())
    assert bench.deploy(Keys.rotate(keys.folder, PASSPHRASE, ["release"]), C).state == "trial"
