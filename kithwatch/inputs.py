"""Arguments to what the commands take: files, and `--set` overrides."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import polars as pl
import tomlkit

from edge_runtime.errors import KithError
from kithwatch.frames import as_polars, is_frame

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Sequence[PathLike]
Data: TypeAlias = "Paths | pl.DataFrame | pd.DataFrame"
Frame = TypeVar("Frame", bound="pl.DataFrame | pd.DataFrame")
Settings: TypeAlias = Mapping[str, object]


def as_paths(given: Paths | None) -> list[Path]:
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if not (isinstance(given, Sequence) and all(isinstance(each, str | os.PathLike) for each in given)):
        raise TypeError(f"give a path, a list of paths, or one pandas or polars DataFrame, not {type(given).__name__}")
    return [Path(each) for each in given]


def as_names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def as_overrides(settings: Settings | None) -> list[str]:
    overrides = []
    for key, value in (settings or {}).items():
        array = tomlkit.array()  # within one, a dict is spelt on one line
        try:
            array.append(os.fspath(value) if isinstance(value, os.PathLike) else value)
        except (TypeError, ValueError):
            raise KithError(f"settings: {key} is {value!r}, which site.toml could not hold") from None
        overrides.append(f"{key}={array.as_string()[1:-1]}")
    return overrides


@contextmanager
def as_files(given: Data | None, name: str) -> Iterator[list[Path]]:
    """A frame goes through a Parquet file, so that it is read by the same rules. Messages call it `name`."""
    if not is_frame(given):
        yield as_paths(cast("Paths | None", given))
        return
    with tempfile.TemporaryDirectory() as folder:
        as_polars(given).write_parquet(Path(folder, name))
        try:
            yield [Path(folder, name)]
        except KithError as error:
            raise KithError(str(error).replace(folder + os.sep, "")) from None


@contextmanager
def as_file(given: Data | None, name: str) -> Iterator[Path | None]:
    with as_files(given, name) as paths:
        if len(paths) > 1:
            raise KithError(f"{name}: give one file, not {len(paths)}")
        yield paths[0] if paths else None
