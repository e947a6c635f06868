import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from edge_runtime import __version__
from edge_runtime.errors import KithError
from export.flash.package import architecture_of, asset, build_package
from tests.support.paths import ROOT


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def run(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def unpacked(package, tmp_path_factory):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs dpkg-deb")
    run("dpkg-deb", "--raw-extract", package, root := tmp_path_factory.mktemp("unpacked") / "root")
    return root


def test_dpkg_reads_it_and_its_checksums_hold(package, unpacked):
    assert run("dpkg-deb", "--show", "--showformat=${Package} ${Version} ${Architecture}", package).split() == [
        "kithwatch",
        __version__,
        "arm64",
    ]
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=unpacked)
    assert (unpacked / "usr/bin/kith-agent").stat().st_mode & 0o777 == 0o755


def test_each_python_has_its_own_libraries_and_shared_files_are_stored_once(unpacked):
    old, new = (unpacked / f"opt/kithwatch/python{python}/tiny" for python in ("3.11", "3.13"))
    assert [(each / "native.so").read_text() for each in (old, new)] == ["cp311", "cp313"]
    assert (old / "__init__.py").samefile(new / "__init__.py")
    assert not (old / "tests").exists()


def test_it_holds_the_agent_and_nothing_of_the_workstation(unpacked):
    assert [each.name for each in (unpacked / "opt/kithwatch/agent").iterdir()] == ["edge_runtime"]
    sources = {file.relative_to(ROOT) for file in (ROOT / "edge_runtime").rglob("*") if file.is_file()}
    left_out = {file for file in sources if not (unpacked / "opt/kithwatch/agent" / file).exists()}
    assert {file.suffix for file in left_out} <= {".pyc", ".typed"}
    for file in filter(Path.is_file, unpacked.rglob("*")):
        assert not any(f"{path}/".encode() in file.read_bytes() for path in (ROOT, unpacked.parents[1])), file


def test_a_wheel_with_another_hash_is_refused(wheels, tmp_path):
    with pytest.raises(KithError, match="DO NOT MATCH THE HASHES"):
        build_package(tmp_path, "arm64", ["3.11"], f"tiny==1.0 --hash=sha256:{'0' * 64}")
    assert not list(tmp_path.iterdir())


def test_a_package_that_was_cut_short_is_refused(package, tmp_path):
    assert architecture_of(package) == "arm64"
    for size in (0, 100, package.stat().st_size - 10):
        (cut := tmp_path / "cut.deb").write_bytes(package.read_bytes()[:size])
        with pytest.raises(KithError, match="not a whole package"):
            architecture_of(cut)


def test_the_lock_meets_the_base_installs_requirements():
    pins = dict(re.findall(r"^([\w-]+)==(\S+) \\\n +--hash=sha256:", asset("wheels.lock"), re.M))
    for each in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[canonicalize_name(each.name)] in each.specifier, "run: python -m export.flash.lock"
    assert not pins.keys() & {"torch", "onnx", "polars", "scipy"}


@needs("systemd-analyze")
def test_systemd_takes_the_unit_and_finds_it_hardened(tmp_path):
    (unit := tmp_path / "kithwatch.service").write_text(
        asset("kithwatch.service").replace("/usr/bin/kith-agent", sys.executable)
    )
    assert "kithwatch" not in run("systemd-analyze", "verify", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@needs("systemd-analyze")
@pytest.mark.parametrize(
    ("is_a_pi", "owners", "expected"),
    [(True, "", "persistent"), (True, "volatile", "volatile"), (True, "auto", "auto"), (False, "", "volatile")],
)
def test_the_journal_of_a_pi_outlives_a_power_cycle_unless_its_owner_chose(
    unpacked, tmp_path, is_a_pi, owners, expected
):
    files = {
        "usr/lib/systemd/journald.conf.d/40-rpi-volatile-storage.conf": "volatile",
        "etc/systemd/journald.conf": "auto",
    }
    files |= {"etc/systemd/journald.conf.d/90-mine.conf": owners} if owners else {}
    for name, storage in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"[Journal]\nStorage={storage}\n")
    if is_a_pi:
        (tmp_path / "etc/rpi-issue").touch()
    run(unpacked / "opt/kithwatch/keep-journal", tmp_path)
    config = run("systemd-analyze", f"--root={tmp_path}", "cat-config", "systemd/journald.conf")
    assert re.findall(r"^Storage=(\w+)", config, re.M)[-1] == expected
    assert "/opt/kithwatch/keep-journal" in (unpacked / "DEBIAN/postinst").read_text()


@needs("shellcheck")
def test_the_scripts_are_sound_posix_shell(unpacked):
    scripts = [
        *unpacked.glob("DEBIAN/p*"),
        unpacked / "opt/kithwatch/keep-journal",
        ROOT / "export/flash/assets/install.sh",
    ]
    assert len(scripts) == 6
    run("shellcheck", "--severity=warning", *scripts)
