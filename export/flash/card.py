"""Writes all that one gateway needs into a folder: a card's mounted boot partition, a USB stick, or any other."""

import hashlib
import shutil
from pathlib import Path

from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from export.flash.first_boot import RUN_AT_NEXT_BOOT
from export.flash.package import asset
from export.flash.settings import SECRETS

FOLDER = "kithwatch"
_SUMS = "SHA256SUMS"


def check_folder(folder: Path) -> None:
    """Refuses before the package is built."""
    if not (nearest := next(each for each in (folder, *folder.absolute().parents) if each.exists())).is_dir():
        raise KithError(f"{nearest} is not a folder; for a card, give the folder where its boot partition is mounted")
    if (ours := folder / FOLDER).exists() and not (ours / _SUMS).exists():
        raise KithError(f"{ours} was not written by `kith flash`; choose another folder")


def write_card(folder: Path, deb: str, package: bytes, settings: dict[str, bytes], first_boot: dict[str, str]) -> None:
    """The first-boot files come last, so that a card which was cut short boots as it did before."""
    files = {deb: package} | {f"{FOLDER}/etc/{name}": each for name, each in settings.items()}
    # gateway.toml is left out, so that it can be edited on the card.
    checked = deb, f"{FOLDER}/etc/site.kith"
    sums = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in checked)
    files = {f"{FOLDER}/{_SUMS}": sums.encode()} | files
    files[f"{FOLDER}/install.sh"] = asset("install.sh", ONCE=RUN_AT_NEXT_BOOT).encode()
    files |= {name: text.encode() for name, text in first_boot.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(folder).free) < (needed := sum(map(len, files.values())) + 2**20):
            raise KithError(f"{folder} has {free / 1e6:.0f} MB free and needs {needed / 1e6:.0f}; make room")
        if (folder / FOLDER).exists():
            shutil.rmtree(folder / FOLDER)  # another gateway's password must not stay behind
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            private = f"/{SECRETS}" in name or name in first_boot  # the owner's may hold the Wi-Fi password
            with replacing(folder / name, (0o600 if private else 0o644) | 0o100 * name.endswith(".sh")) as file:
                file.write(content)
    except OSError as error:
        raise KithError(f"cannot write {error.filename or folder}: {error.strerror}") from None
