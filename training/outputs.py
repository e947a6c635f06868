"""Refuses a bad choice of output file before any work is done.

An output replaces only an earlier output of its own kind: never a key, a workbook, an export or an input.
"""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import KithError
from edge_runtime.files import check_writable

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".parquet")
_HEAD_BYTES = 4096
PARQUET_MARK = "kithwatch.columns"
"""The key under which a Parquet file that Kithwatch wrote has its header, as a CSV would."""


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that a command writes, and how to know an earlier one."""

    noun: str
    example: str
    start: bytes
    """A pattern for its first bytes."""
    suffix: str | None = None
    """A file with this suffix is of the kind, however it starts."""


BUNDLE = OutputKind("a bundle", "site.kith", rb"(?s)PK\x03\x04.{26}manifest\.json", ".kith")
CONFIG = OutputKind("a config", "site.toml", rb"# Drafted by `kith init`", ".toml")
EXAMPLES = OutputKind("a file of examples", "pump.examples", rb"(?s)..kithwatch_examples")
RELEASE = OutputKind("a release", "site.release", rb"kithwatch release \d")
REPORT = OutputKind("a web page", "report.html", rb"(?i)\s*<!doctype html", ".html")
OWN_TABLE = OutputKind("a table that Kithwatch wrote", "readings.csv", rb"time,sensor,|start,end\b")
CLEANED = OutputKind("a table that `kith clean` wrote", "clean.csv", rb"time,sensor,raw,value,flag")
REPLAYED = OutputKind("a table that `kith replay` wrote", "steps.csv", rb"time,sensor,value,expected,")
ALERTS = OutputKind("a table of alerts", "alerts.csv", rb"opened,.*severity")
ANY_TABLE = OutputKind("a CSV table", "filled.csv", rb"(?![{#]|PK\x03|PAR1)[^\n\0]*[,;\t|]")


def check_output(path: Path, kind: OutputKind, inputs: Iterable[Path] = ()) -> None:
    check_writable(path, inputs)
    if path.exists() and not _is_replaceable(path, kind):
        raise KithError(
            f"{path} exists and is not {kind.noun}; delete it first, or choose a new name such as {kind.example}"
        )


def check_tables(outputs: Iterable[Path | None], inputs: Iterable[Path] = (), kind: OutputKind = OWN_TABLE) -> None:
    """`outputs` are the CSV files of one command, with None for an option that was not given."""
    inputs = list(inputs)
    paths = list(filter(None, outputs))
    for path in paths:
        if path.suffix.lower() in _NOT_WRITTEN:
            raise KithError(f"{path}: this command writes CSV; name it {path.with_suffix('.csv')}")
        check_output(path, kind, inputs)
    check_apart(paths)


def check_tidy(path: Path | None, kind: OutputKind, inputs: Iterable[Path]) -> None:
    """For a table of results, which may be Parquet too."""
    if path and is_parquet(path):
        check_output(path, kind, inputs)
    else:
        check_tables([path], inputs, kind)


def check_apart(outputs: Iterable[Path | None]) -> None:
    taken = set()
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise KithError(f"{path} is named for two outputs; give each its own file")
        taken.add(path.resolve())


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def check_bundle(output: Path, inputs: Iterable[Path]) -> None:
    check_output(output, BUNDLE, inputs)


def refuse_expanded_pattern(option: str, words: Sequence[str]) -> None:
    """`words` follow `option` on a command line. The shell makes `-o *.csv` into `-o a.csv b.csv`.

    That a.csv may be of the very kind that the command writes, so only its place on the line gives it away.
    """
    if len(words) < 2 or not all(map(os.path.isfile, words[:2])):
        return
    output, following = map(Path, words[:2])
    is_sibling = output.parent == following.parent and output.suffix == following.suffix
    # A shell sorts by bytes or, in most locales, by letters and digits alone.
    is_sorted = output.name < following.name or _letters(output.name) < _letters(following.name)
    if is_sibling and is_sorted and output.stat().st_size:
        raise KithError(
            f"{option} {output} {following} looks like a pattern such as {option} *{output.suffix}, and would replace "
            f"{output}; name the inputs first, and {option} with its own file last"
        )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _is_replaceable(path: Path, kind: OutputKind) -> bool:
    if not path.is_file():  # such as /dev/null
        return False
    if path.suffix.lower() == kind.suffix or not path.stat().st_size:
        return True
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            head = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(_HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return False
    if head.startswith(b"PAR1") and is_parquet(path):
        head = _parquet_header(path)
    return bool(re.match(kind.start, head))


def _parquet_header(path: Path) -> bytes:
    import polars as pl

    try:
        with path.open("rb") as file:
            return pl.read_parquet_metadata(file).get(PARQUET_MARK, "").encode()
    except (OSError, pl.exceptions.PolarsError):
        return b""
