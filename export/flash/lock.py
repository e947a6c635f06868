"""Rewrites `assets/wheels.lock` with the versions that are installed here: python -m export.flash.lock"""

import hashlib
import tempfile
from collections import defaultdict
from importlib import metadata
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from export.flash.wheels import ASSETS, MACHINES, PYTHONS, download


def needed_by(distribution: str) -> set[str]:
    """Its dependencies on a gateway, and theirs, with no extras."""
    gateway = {"extra": "", "sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
    found: set[str] = set()
    for each in map(Requirement, metadata.requires(distribution) or ()):
        if not each.marker or any(each.marker.evaluate(gateway | {"python_version": python}) for python in PYTHONS):
            found |= {canonicalize_name(each.name), *needed_by(each.name)}
    return found


def locked() -> str:
    pins = {name: f"{name}=={metadata.version(name)}" for name in sorted(needed_by("kithwatch"))}
    hashes = defaultdict(set)
    with tempfile.TemporaryDirectory() as scratch:
        for target in product(MACHINES, PYTHONS):
            for wheel in download("\n".join(pins.values()), *target, Path(scratch, *target), hashes=False):
                hashes[str(parse_wheel_filename(wheel.name)[0])].add(hashlib.sha256(wheel.read_bytes()).hexdigest())
    entries = ([pin, *(f"--hash=sha256:{each}" for each in sorted(hashes[name]))] for name, pin in pins.items())
    return "# Written by: python -m export.flash.lock\n" + "".join(" \\\n    ".join(each) + "\n" for each in entries)


if __name__ == "__main__":
    Path(str(ASSETS / "wheels.lock")).write_text(locked(), "utf-8")
