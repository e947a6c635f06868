"""The gateway's libraries, as the wheels that `assets/wheels.lock` names by hash."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from edge_runtime.errors import KithError

ASSETS = files(__package__) / "assets"
MACHINES = {"arm64": "aarch64", "amd64": "x86_64"}
PYTHONS = ("3.11", "3.13")
GLIBC = 28
"""The minor version of the oldest C library that the wheels run on."""


def download(requirements: str, architecture: str, python: str, folder: Path, hashes: bool = True) -> list[Path]:
    """pip finds them wherever its own configuration says, and keeps them in its cache."""
    folder.mkdir(parents=True)
    (listed := folder / "requirements.txt").write_text(requirements, "utf-8")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
    command += ["--only-binary=:all:", f"--python-version={python}", f"--dest={folder}", f"--requirement={listed}"]
    command += [f"--platform=manylinux{tag}_{MACHINES[architecture]}" for tag in _glibc_tags()]
    done = subprocess.run(command + ["--require-hashes"] * hashes, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[-8:])
        raise KithError(
            f"pip could not fetch the locked wheels for {architecture} and Python {python}; check that pip is "
            f"installed and reaches its index, or give a package built earlier with --package. It said:\n{said}"
        )
    return sorted(folder.glob("*.whl"))


def _glibc_tags() -> list[str]:
    """pip takes each of these literally."""
    return [*(f"_2_{minor}" for minor in range(GLIBC, 16, -1)), "2014"]
