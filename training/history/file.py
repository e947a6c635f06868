"""A file that is being read: its bytes, within limits, and the notes and errors that name it."""

import gzip
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from edge_runtime.errors import KithError
from training.config.site import Site

MAX_BYTES = 4 * 2**30
"""Of one file, after unpacking."""
MAX_PACKING = 200
"""Sensor logs shrink 4 to 40 times. A large file that has shrunk by more than this is refused."""
_ANY_PACKING_BELOW = 64 * 2**20
MAX_READINGS = 200_000_000
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
"""In order of preference: a table has too few letters for statistics to choose."""


@dataclass
class File:
    """One input file, with the settings that it is read under."""

    path: Path
    site: Site
    notes: list[str] = field(default_factory=list)
    rewritten: bool = False
    """It will be written back, so its cells must be kept."""
    wanted: frozenset[str] = frozenset()
    """The names, in lower case, of the sensors that a config or a bundle has."""
    obeys_marks: bool = True
    """Whether a value that a column of quality marks calls bad is missing."""

    def wants(self, heading: str) -> bool:
        """Whether a column is a sensor by the user's word, whatever it looks like."""
        return heading.casefold() in self._wanted_endings

    def wants_device(self, device: str, headings: Iterable[str]) -> bool:
        return any(f"{device}/{heading}".casefold() in self._wanted_endings for heading in headings)

    @cached_property
    def _wanted_endings(self) -> set[str]:
        return {name.split("/", depth)[-1] for name in self.wanted for depth in range(name.count("/") + 1)}

    def note(self, text: str) -> None:
        if (line := f"{self.path.name}: {text}") not in self.notes:
            self.notes.append(line)

    def error(self, text: str, line: int | None = None) -> KithError:
        return KithError(f"{self.path}{'' if line is None else f', line {line}'}: {text}")

    def start(self) -> bytes:
        """The first bytes, which tell the binary formats apart."""
        if not self.path.is_file():  # a pipe can be read only once
            return b""
        try:
            with self.path.open("rb") as stream:
                return stream.read(16)
        except OSError as error:
            raise self.error(str(error.strerror)) from None

    def content(self) -> bytes:
        """All bytes, unpacked if gzipped."""
        try:
            size = self.path.stat().st_size
            self.check_size(size, size)
            with self.path.open("rb") as stream:
                source = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
                content = io.BytesIO()
                while content.write(source.read(2**22)):
                    self.check_size(content.tell(), size or MAX_BYTES)  # a pipe has no size
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("the gzip file is damaged or cut short; copy it again") from None
        except OSError as error:
            raise self.error(str(error.strerror)) from None
        return content.getvalue()

    def check_size(self, unpacked: int, packed: int) -> None:
        if unpacked > MAX_BYTES:
            raise self.error(f"it holds more than {MAX_BYTES // 2**30} GiB; split it, and name all the parts")
        if unpacked > max(_ANY_PACKING_BELOW, MAX_PACKING * packed):
            raise self.error(f"it unpacks to over {MAX_PACKING} times its size; if you trust it, unpack it first")

    def check_readings(self, count: int) -> None:
        if count > MAX_READINGS:
            raise self.error(f"more than {MAX_READINGS:,} readings; export fewer sensors or a shorter time")

    def as_utf8(self, content: bytes) -> bytes:
        """Text in any encoding as UTF-8, with line ends that the table library knows."""
        from charset_normalizer import from_bytes

        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
        match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
        if match is None:
            raise self.error("this is not text, xlsx, Parquet or a Home Assistant database; export it as CSV")
        if match.encoding != "utf_8" or match.bom:
            content = str(match).encode()
        return content if b"\n" in content[: 2**20] else content.replace(b"\r", b"\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(texts: list[str]) -> str:
    """The first few, quoted, for a message."""
    return ", ".join(repr(text[:40]) for text in texts[:4]) + (" and more" if len(texts) > 4 else "")
