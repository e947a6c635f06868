"""Tiny stand-ins for the locked wheels, which pip finds in a folder: the real ones are 130 MB and need the network."""

import hashlib
import os
import zipfile
from types import SimpleNamespace

import pytest

from edge_runtime.data.sensors import Sensor
from export.flash.package import build_package
from export.flash.wheels import PYTHONS
from export.keys import Keys
from tests.support.commands import kith
from tests.support.sites import recording_bundle, saved


@pytest.fixture(scope="package")
def wheels(tmp_path_factory):
    folder, hashes = tmp_path_factory.mktemp("wheels"), []
    for python in ("cp311", "cp313"):
        tag = f"{python}-{python}-manylinux_2_27_aarch64"
        with zipfile.ZipFile(path := folder / f"tiny-1.0-{tag}.whl", "w") as wheel:
            wheel.writestr("tiny/__init__.py", "SHARED = True\n")
            wheel.writestr("tiny/native.so", python)
            wheel.writestr("tiny/tests/test_it.py", "")
            wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
            wheel.writestr("tiny-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        hashes.append(f"--hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": str(folder)}.items():
            patch.setenv(f"PIP_{name}", value)
        yield " ".join(["tiny==1.0", *hashes])


@pytest.fixture(scope="package")
def package(wheels, tmp_path_factory):
    return build_package(tmp_path_factory.mktemp("package"), "arm64", PYTHONS, wheels)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    bundle = saved(recording_bundle(Sensor(name="room/temperature")), folder / "site.kith")
    return SimpleNamespace(bundle=bundle, keys=Keys.create(folder / "keys", "pw").folder)


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    return tmp_path / "card"


@pytest.fixture
def flash(site, package, card):
    def run(*more, broker="mqtt://broker.example", gateway="pi", output=card, exits=0):
        words = "--keys", site.keys, "--broker", broker, "--gateway", gateway, "--package", package, "-o", output
        return kith("flash", site.bundle, *words, *more, exits=exits)

    return run
