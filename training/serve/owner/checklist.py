"""How far set-up has got. It is on the disk, so set-up goes on after a restart."""

from pathlib import Path
from typing import Literal, TypeVar, get_args

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from export.keys import TRUST_FILE
from training.serve.folder import ServeFolder

T = TypeVar("T")
SetUpStep = Literal["broker", "sensors", "history", "training", "notifications", "gateway", "finished"]
STEPS: tuple[SetUpStep, ...] = get_args(SetUpStep)


class Checklist(msgspec.Struct, frozen=True, kw_only=True):
    """The file serve/checklist."""

    format: Literal[1] = 1
    reached: SetUpStep = "broker"
    trained_from: str = ""
    """The version of site.toml that the first bundle was made from."""
    left_out: dict[str, str] = {}
    """Why that bundle lacks a task."""
    gateway: str = ""
    """The one that set-up started, or wrote the files for."""


def read_checklist(folder: ServeFolder) -> Checklist:
    """A site that was set up with the commands has none, and counts as finished."""
    is_set_up = folder.config.exists() and (folder.keys / TRUST_FILE).exists()
    return read_record(_path(folder), Checklist) or Checklist(reached="finished" if is_set_up else "broker")


def tick(folder: ServeFolder, **changes: object) -> None:
    write_record(_path(folder), msgspec.structs.replace(read_checklist(folder), **changes))


def begin(folder: ServeFolder) -> None:
    """From now on, a config and keys do not mean that set-up has finished."""
    if not _path(folder).exists():
        tick(folder)


def read_record(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise KithError(f"{path} is damaged, or from a later version ({error}); delete it") from None


def write_record(path: Path, record: object) -> None:
    with replacing(path, PRIVATE) as file:
        file.write(msgspec.msgpack.encode(record))


def _path(folder: ServeFolder) -> Path:
    return folder.state / "checklist"
