"""`kith fill` and `kith clean`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import polars as pl

from kithwatch.frames import FrameStyle
from kithwatch.inputs import Data, Frame, Paths, Settings, as_files, as_names, as_overrides, as_paths
from training.clean import summary as cleaning_words
from training.clean.cleaning import clean_files
from training.config.site import Site
from training.tables.filled import repaired_table
from training.tasks.fill.offline import report as filling_words
from training.tasks.fill.offline.history import fill_files
from training.terminal import note


@overload
def fill(history: Paths, *, config: Paths | None = ..., settings: Settings | None = ...) -> pl.DataFrame: ...
@overload
def fill(history: Frame, *, config: Paths | None = ..., settings: Settings | None = ...) -> Frame: ...
def fill(history: Data, *, config: Paths | None = None, settings: Settings | None = None) -> Any:
    """The history in its own layout, with its gaps filled and its error codes replaced."""
    site = Site.load(as_paths(config), as_overrides(settings))
    with as_files(history, "history") as paths:
        repair = fill_files(paths, site)
    note("\n".join(filling_words.summary(repair)))
    return FrameStyle(history, site.timezone).in_own_layout(repaired_table(repair))


@overload
def clean(
    history: Paths,
    *,
    sensors: Sequence[str] = ...,
    same_layout: bool = ...,
    config: Paths | None = ...,
    settings: Settings | None = ...,
) -> pl.DataFrame: ...
@overload
def clean(
    history: Frame,
    *,
    sensors: Sequence[str] = ...,
    same_layout: bool = ...,
    config: Paths | None = ...,
    settings: Settings | None = ...,
) -> Frame: ...
def clean(
    history: Data,
    *,
    sensors: Sequence[str] = (),
    same_layout: bool = False,
    config: Paths | None = None,
    settings: Settings | None = None,
) -> Any:
    """`time`, `sensor`, `raw`, `value` and `flag`. With `same_layout`, the clean values in the history's own layout."""
    site = Site.load(as_paths(config), as_overrides(settings))
    with as_files(history, "history") as paths:
        cleaning = clean_files(paths, site, as_names(sensors))
    note("\n".join(cleaning_words.summary(cleaning)))
    style = FrameStyle(history, site.timezone)
    return style.in_own_layout(repaired_table(cleaning.repair)) if same_layout else style.of(cleaning.table)
