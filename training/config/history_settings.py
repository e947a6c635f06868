"""The `[history]` table of site.toml."""

from typing import Any, Literal

from edge_runtime.settings import Section


class Exclusion(Section, frozen=True, kw_only=True):
    """A time that training must not learn from."""

    start: Any
    """Text or a TOML date, in the site's time."""
    end: Any
    sensors: tuple[str, ...] = ()
    """Names or patterns such as `pump/*`. Empty is all."""


class HistorySettings(Section, frozen=True, kw_only=True):
    """Which files to read, and how to settle what they leave open."""

    files: tuple[str, ...] = ()
    """Read when the command names none."""
    labels: str = ""
    exclude: tuple[Exclusion, ...] = ()
    """Left out of training."""
    date_order: Literal["day", "month", "year"] | None = None
    """What comes first in 01/02/2026. Needed only where the file does not show it."""
    decimal: Literal["point", "comma"] | None = None
    repeated_hour: Literal["first", "second"] | None = None
    """Where the order of the rows does not show which pass of a daylight-saving hour a time belongs to."""
    time_column: str = ""
    """For a table with several columns of times."""
    sheet: str = ""
    missing: tuple[float, ...] = (-9999.0,)
    """Numbers that a logger writes for "no data"."""
    good_marks: tuple[str, ...] = ()
    bad_marks: tuple[str, ...] = ()
    """Texts in a column of quality marks, where the usual reading of them is wrong."""
    conflicts: Literal["refuse", "keep"] = "refuse"
    """For a sensor that often has different values at one time."""
    hourly_means: bool = False
    """Keep the hourly means that Home Assistant exports before its raw rows."""
