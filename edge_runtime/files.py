"""Reading a file up to a limit, and writing one so that it is either whole or untouched."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edge_runtime.errors import KithError

PRIVATE = 0o600
"""The mode of a file that is its owner's alone, such as one that shows when people are at home."""


def read_text(path: Path, what: str, limit: int) -> str:
    """`what` names the kind of file, for the error. The limit also holds for a pipe, which states no size."""
    try:
        with path.open("rb") as file:
            if len(content := file.read(limit + 1)) > limit:
                raise KithError(f"{path}: {what} may be {limit // 2**20} MiB at most")
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except OSError as error:
        raise KithError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise KithError(f"{path}: {what} must be UTF-8; save it with that encoding") from None


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, durably, if the block ends without an error."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise KithError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuses before long work, not after it, and never lets an output take an input's place."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise KithError(f"cannot write {path}: {path.parent} is not a folder that you can write to")
    if path.exists() and any(path.samefile(given) for given in inputs):
        raise KithError(f"{path} is also an input; write to another file")
