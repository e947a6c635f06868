"""The updater is stopped at each file operation in turn, and must start again on the old bundle or the new one."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from edge_runtime.updates import slots
from export.releases import sign_release
from tests.support.releases import Bench, version

OLD, NEW = version(0), version(1, 100_000)
OPERATIONS = ("open", "fsync", "replace", "unlink", "mkdir")


class PowerCut(BaseException):
    pass


class Disk:
    """Fails every operation from the `nth` on, and knows what a disk would have kept: only what was synced."""

    def __init__(self, folder, nth, error, patch):
        self.folder, self.left, self.error = folder, nth, error
        self._real = {name: getattr(os, name) for name in OPERATIONS}
        self._pinned, self._content = [], {}
        for path in folder.glob("*"):
            self._note_content(path)
        self._names = self._listing()
        for name in OPERATIONS:
            patch.setattr(os, name, lambda *args, name=name, **more: self._operate(name, *args, **more))

    def _operate(self, name, *args, **more):
        self.left -= 1
        if self.left < 0 and not (name == "unlink" and isinstance(self.error, OSError)):
            raise self.error
        if name != "fsync":
            return self._real[name](*args, **more)
        if (path := Path(f"/proc/self/fd/{args[0]}").resolve()) == self.folder:
            self._names = self._listing()
        elif path.is_file():
            self._note_content(path)
        return None

    def _note_content(self, path):
        self._content[self._inode(path)] = path.read_bytes()

    def _inode(self, path):
        self._pinned.append(path.open("rb"))  # so that its number is not given to another file
        return path.stat().st_ino

    def _listing(self):
        return {path.name: self._inode(path) for path in self.folder.glob("*")}

    def survivors(self):
        """Unsynced contents are lost. Unsynced changes to the folder are all lost, all kept, or kept for one name."""
        synced, newest = self._names, self._listing()
        listings = [synced, newest]
        listings += [
            synced | {name: newest.get(name)} for name in {*synced, *newest} if synced.get(name) != newest.get(name)
        ]
        self.close()
        images = [{name: self._content.get(inode, b"") for name, inode in each.items() if inode} for each in listings]
        return [image for number, image in enumerate(images) if image not in images[:number]]

    def close(self):
        for file in self._pinned:
            file.close()


def restore(folder, image):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in image.items():
        (folder / name).write_bytes(content)


@pytest.fixture
def boot(tmp_path, monkeypatch):
    """Call it to restart the machine."""
    numbers = itertools.count()
    monkeypatch.setattr(slots, "_BOOT_ID", tmp_path / "boot_id")
    return lambda: (tmp_path / "boot_id").write_text(str(next(numbers)))


def new_release(folder, keys, sealed):
    return Bench(folder).sealed(keys, NEW) if sealed else (sign_release(keys, NEW.to_bytes()), NEW.to_bytes())


def whole_update(folder, release, fails, benches):
    benches.append(bench := Bench(folder, OLD))
    bench.deliver(*release)
    bench.objection = "too slow" * (fails and bench.switches)
    bench.wait(600)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux")
@pytest.mark.parametrize("fails", [False, True], ids=["sealed, trial passes", "unsealed, trial fails"])
def test_a_power_cut_at_every_file_operation(tmp_path, keys, boot, monkeypatch, fails):
    release = new_release(tmp_path, keys, sealed=not fails)
    folder = tmp_path / "state/updates"
    outcomes = set()
    for nth in itertools.count():
        boot()
        restore(folder, {})
        benches = []
        with monkeypatch.context() as patch:
            disk = Disk(folder, nth, PowerCut(), patch)
            try:
                whole_update(tmp_path, release, fails, benches)
            except PowerCut:
                pass
            else:
                disk.close()
                break
        went_live = bool(benches) and benches[0].running.digest == NEW.digest
        for image in disk.survivors():
            boot()
            restore(folder, image)
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", lambda _: None)
                again = Bench(tmp_path, OLD)
                assert again.running.to_bytes() in (OLD.to_bytes(), NEW.to_bytes()), nth
                assert fails or not went_live or again.running.digest == NEW.digest, nth
                outcomes.add(again.running.digest)
                again.wait(0)
                verdict = again.deliver(*release)
            assert (verdict.state, again.running.digest) in {("trial", NEW.digest), ("running", NEW.digest)} | (
                {("reverted", OLD.digest)} if fails else set()
            ), nth
    assert nth > 30
    assert outcomes == {OLD.digest, NEW.digest}


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux")
@pytest.mark.parametrize("fails", [False, True], ids=["sealed, trial passes", "unsealed, trial fails"])
def test_a_disk_that_fills_at_every_file_operation(tmp_path, keys, monkeypatch, fails):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    release = new_release(tmp_path, keys, sealed=not fails)
    folder = tmp_path / "state/updates"
    reasons = set()
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    for nth in itertools.count():
        restore(folder, {})
        benches = []
        with monkeypatch.context() as patch:
            disk = Disk(folder, nth, full, patch)
            whole_update(tmp_path, release, fails, benches)
            disk.close()
            if disk.left >= 0:
                break
            bench = benches[0]
            assert not fails or bench.running.digest == OLD.digest, nth
            assert Bench(tmp_path, OLD).running.to_bytes() in (OLD.to_bytes(), NEW.to_bytes()), nth
        verdict = bench.updater.status.verdict
        if verdict.state == "refused":
            assert verdict.retrying and bench.running.digest == OLD.digest, nth
            reasons.add(verdict.reason.rpartition(": ")[2])
            bench.wait(60)
            assert bench.deliver(*release).state == "trial", nth
        bench.wait(0)
        assert Bench(tmp_path, OLD).running.digest == bench.running.digest, nth
    assert nth > 30
    assert reasons == {full.strerror}


def test_power_cuts_during_the_trial_are_no_failure_until_they_look_like_a_boot_loop(tmp_path, keys, boot):
    boot()
    Bench(tmp_path, OLD).deploy(keys, NEW)
    for _ in range(4):
        boot()
        assert Bench(tmp_path, OLD).running.digest == NEW.digest
    boot()
    bench = Bench(tmp_path, OLD)
    assert (bench.running.digest, bench.updater.status.verdict.state) == (OLD.digest, "reverted")
    assert bench.deploy(keys, NEW).state == "trial"


def test_a_second_crash_during_the_trial_reverts_and_clean_stops_do_not(tmp_path, keys):
    bench = Bench(tmp_path, OLD)
    bench.deploy(keys, NEW)
    for _ in range(6):
        bench.slots.stop()
        bench = Bench(tmp_path, OLD)
    assert Bench(tmp_path, OLD).running.digest == NEW.digest
    bench = Bench(tmp_path, OLD)
    assert bench.running.digest == OLD.digest
    assert "crashed" in bench.updater.status.verdict.reason
    assert "quarantined" in bench.deploy(keys, NEW).reason
