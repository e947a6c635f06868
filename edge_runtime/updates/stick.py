"""A release from a file, such as one on a USB stick. It meets the same updater as one from the broker."""

import hashlib
from pathlib import Path
from typing import BinaryIO

import msgspec

from edge_runtime.commands.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES
from edge_runtime.commands.messages import message_id
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.messages import ANSWER, HANDED_OVER, UpdateVerdict
from edge_runtime.updates.release import FILE_HEADER
from edge_runtime.updates.updater import Updater


def read_envelope(file: BinaryIO) -> bytes:
    """Leaves the file at the start of the bundle."""
    if file.readline(len(FILE_HEADER)) != FILE_HEADER:
        raise KithError("unsigned: this is no release file; make one with `kith sign`")
    return file.readline(MAX_MESSAGE_BYTES + 1).removesuffix(b"\n")


def install(file: BinaryIO, updater: Updater) -> UpdateVerdict:
    """Whoever can run this is at the gateway, so it counts as approval."""
    envelope = read_envelope(file)
    updater.offer(envelope, approved=True)
    name = message_id(envelope)
    admitted = (verdict := updater.status.verdict) is not None and verdict.release == name
    while admitted and updater.missing and (chunk := file.read(CHUNK_BYTES)):
        updater.add_chunk(hashlib.sha256(chunk).hexdigest(), chunk)
    if admitted and updater.missing:
        updater.stall("altered: the release file is damaged or cut short; copy it again")
    verdict = updater.status.on(name)
    assert verdict is not None
    return verdict


def take_handed_over(state: Path, updater: Updater) -> None:
    if (path := state / HANDED_OVER).exists():
        try:
            with path.open("rb") as file, replacing(state / ANSWER) as answer:
                answer.write(msgspec.json.encode(install(file, updater)))
        finally:
            path.unlink()
