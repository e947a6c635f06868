"""One time, as typed on a command line or in a config."""

from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.errors import KithError
from training.config.site import Site
from training.history.daylight_saving import from_wall_clock
from training.history.file import File
from training.history.timestamps import NO_TIME, read_stamps


def parse_time(text: str, site: Site) -> int:
    """A time as typed, such as `2026-01-31 14:05`. With no zone of its own it is in the site's."""
    file = File(Path(text.replace("/", "∕").replace("\0", "")), site)
    try:
        stamps = read_stamps(pl.Series([text]), file)
        if stamps.time[0] == NO_TIME:
            raise file.error("not a time; write it as 2026-01-31 14:05")
        return int((from_wall_clock(stamps.time, np.array([None]), file) if stamps.local[0] else stamps.time)[0])
    except KithError as error:
        raise KithError(repr(text) + str(error).removeprefix(str(file.path))) from None
