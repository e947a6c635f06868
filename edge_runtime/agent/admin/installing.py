"""`kith-agent install`: through the running agent, or with an updater of its own if there is none."""

import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from edge_runtime.agent.admin.ownership import become_owner_of
from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.state_folder import InUse, owning
from edge_runtime.bundle.bundle import MAX_BUNDLE_BYTES
from edge_runtime.commands.limits import MAX_MESSAGE_BYTES
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.storage.recording import Recording
from edge_runtime.times import NEVER
from edge_runtime.updates.checks import Checker, recent_readings
from edge_runtime.updates.messages import ANSWER, HANDED_OVER, UpdateVerdict
from edge_runtime.updates.slots import Slots
from edge_runtime.updates.stick import install, read_envelope
from edge_runtime.updates.trust_store import TrustStore
from edge_runtime.updates.updater import Host, Updater


def install_file(path: Path, config: GatewayConfig) -> UpdateVerdict:
    if config.trust is None:
        raise KithError("with no trust file, updates are refused; give --trust, or the agent's --config")
    try:
        with path.open("rb") as file:
            read_envelope(file)
            if os.fstat(file.fileno()).st_size > MAX_BUNDLE_BYTES + 2 * MAX_MESSAGE_BYTES:
                raise KithError(f"oversized: a bundle may be {MAX_BUNDLE_BYTES // 2**20} MiB at most")
            file.seek(0)
            trust = TrustStore(config.trust, config.folder)
            become_owner_of(config.folder)
            try:
                with owning(config.folder):
                    return _install_alone(file, trust, config)
            except InUse:
                return _hand_over(file, config)
    except OSError as error:
        raise KithError(f"{error.filename or path}: {error.strerror}") from None
    except KithError as error:
        raise KithError(f"{path}: {error}") from None


def _install_alone(file: BinaryIO, trust: TrustStore, config: GatewayConfig) -> UpdateVerdict:
    slots = Slots(config.folder)
    running = None
    with suppress(KithError):  # whether to give a bundle up is for the agent to judge, at its start
        running = slots.load(slots.record.active) if slots.record.active else None
    if not (slots.record.named or slots.record.active):
        slots.insist(preinstalled=True)
    with closing(Recording(config.folder, config.recording)) as recording:
        check = Checker(config.updates, lambda: recent_readings(recording, running, NEVER) if running else None)
        host = Host(config.gateway, lambda: running, check, lambda _: None, time.monotonic)
        try:
            return install(file, Updater(slots, trust, config.updates, host))
        finally:
            slots.stop()


def _hand_over(file: BinaryIO, config: GatewayConfig) -> UpdateVerdict:
    handed = config.folder / HANDED_OVER
    answer = config.folder / ANSWER
    answer.unlink(missing_ok=True)
    with replacing(handed) as copy:
        shutil.copyfileobj(file, copy)
    give_up = time.monotonic() + 60 + 10 * config.updates.check_timeout
    while handed.exists():
        if time.monotonic() > give_up:
            raise KithError("the agent has not taken it; it will at its next start")
        time.sleep(0.1)
    try:
        return msgspec.json.decode(answer.read_bytes(), type=UpdateVerdict)
    except FileNotFoundError:
        raise KithError("the agent left no verdict; see its log, and check that it has --trust") from None
