"""Refuses a bad choice of output file before any work is done."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from edge_runtime.errors import KithError
from edge_runtime.files import check_writable

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".parquet")


def check_tables(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """`outputs` are the CSV files of one command, with None for an option that was not given."""
    inputs, taken = list(inputs), set()
    for path in filter(None, outputs):
        check_writable(path, inputs)
        if path.suffix.lower() in _NOT_WRITTEN:
            raise KithError(f"{path}: this command writes CSV; name it {path.with_suffix('.csv')}")
        if path.resolve() in taken:
            raise KithError(f"{path} is named for two outputs; give each its own file")
        taken.add(path.resolve())


def check_bundle(output: Path, inputs: Iterable[Path]) -> None:
    """`kith train -o *.csv` would otherwise put the bundle in place of the first history."""
    check_writable(output, inputs)
    if output.suffix != ".kith" and output.is_file() and output.stat().st_size and not zipfile.is_zipfile(output):
        raise KithError(f"{output} exists and is not a bundle; give -o a name such as site.kith")
