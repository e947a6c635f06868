"""Finds the file of the bundle that a gateway runs."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from training.fleet.order import digest_of
from training.remote.gateways import Gateway, Gateways
from training.remote.rollout import signed_releases
from training.retrain.folder import RoundFolder


class RunningBundle(NamedTuple):
    """A gateway's bundle, and where it now lies on this machine."""

    bundle: Bundle
    path: Path
    is_ours: bool
    """It was on this machine, or these keys signed it. Any other came through the broker and must not be signed."""


def running_bundle(gateways: Gateways, gateway: str, folder: RoundFolder, config: Path) -> RunningBundle | None:
    """From the folder, from beside the config, or else from the gateway. None if it runs none."""
    digest = gateways.statuses().get(gateway, Gateway()).status.bundle
    if digest is None:
        return None
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise KithError(f"the status of {gateway} names no bundle that can be; check who else publishes under kith/")
    kept = folder.bundle_path(digest)
    fetched = folder.path / "fetched.kith"
    is_signed = any(release.bundle == digest for release in signed_releases(gateways))
    for path in (kept, *sorted(config.parent.glob("*.kith")), fetched):
        if path.is_file() and digest_of(path) == digest:
            break
    else:
        with replacing(path := fetched, PRIVATE) as file:
            file.write(_fetch(gateways, gateway, digest, config))
    is_ours = is_signed or path != fetched
    if is_ours and path != kept:
        path = folder.keep(path.read_bytes())
        fetched.unlink(missing_ok=True)
    return RunningBundle(Bundle.read(path), path, is_ours)


def _fetch(gateways: Gateways, gateway: str, digest: str, config: Path) -> bytes:
    try:
        content = gateways.command(gateway, "bundle")
    except KithError as error:
        raise KithError(f"{error}; put the bundle that it runs ({digest[:12]}) beside {config}") from None
    if not isinstance(content, bytes) or hashlib.sha256(content).hexdigest() != digest:
        raise KithError(f"{gateway} sent another bundle than its status names; try again")
    return content
