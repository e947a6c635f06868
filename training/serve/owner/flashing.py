"""The files for a gateway on another machine: `kith flash`, onto a card or into a zip to download."""

import shutil
import tempfile
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.flash.first_boot import CMDLINE
from export.flash.package import package_name
from export.flash.settings import PASSWORD_VARIABLE
from training.serve.child import run_command
from training.serve.folder import ServeFolder
from training.serve.owner.jobs import PageJob


class FlashForm(msgspec.Struct, frozen=True, kw_only=True):
    """The login is the gateway's own. That of `kith serve` may write to every gateway, and goes on no card."""

    gateway: str
    url: str
    username: str = ""
    password: str = ""
    architecture: Literal["arm64", "amd64"] = "arm64"
    card: str = ""
    """Where a card's boot partition is mounted on this machine. Empty makes the zip."""


def zip_of(folder: ServeFolder) -> Path:
    """It holds the gateway's login, so it is deleted when set-up ends."""
    return folder.state / "gateway-files.zip"


def flash(job: PageJob, folder: ServeFolder, own: BrokerSettings, form: FlashForm) -> None:
    card = Path(form.card.strip()).expanduser() if form.card.strip() else None
    if card and not (card / CMDLINE).is_file():
        raise KithError(f"{card} is not the boot partition of a card from Raspberry Pi Imager: it has no {CMDLINE}")
    words: list[object] = ["flash", folder.first_bundle, "--keys", folder.keys, "--gateway", form.gateway]
    words += ["--broker", form.url.strip()]
    if username := form.username.strip():
        words += ["--set", f"broker.username={msgspec.json.encode(username).decode()}"]
    if own.ca_file and BrokerSettings(url=form.url.strip()).address.tls:
        words += ["--ca-file", own.ca_file]
    built = folder.root / package_name(form.architecture)
    words += ["--package", built] if built.exists() else ["--arch", form.architecture]
    job.report("building the gateway's package")
    zip_of(folder).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.state) as scratch:
        files = Path(scratch, "files")
        job.in_child(run_command, "training.cli", [*words, "-o", card or files], {PASSWORD_VARIABLE: form.password})
        if not card:
            Path(shutil.make_archive(str(files), "zip", files)).replace(zip_of(folder))
