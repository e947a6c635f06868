"""One time, as typed on a command line or in a config."""

from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.errors import KithError
from training.config.site import Site
from training.history.file import File
from training.history.times.daylight_saving import from_wall_clock
from training.history.times.stamps import NO_TIME
from training.history.times.timestamps import read_stamps


def parse_time(text: str, site: Site) -> int:
    """A time as typed, such as `2026-01-31 14:05`. With no zone of its own it is in the site's."""
    file = File(Path(text.replace("/", "∕").replace("\0", "")), site)
    try:
        stamps = read_stamps(pl.Series([text]), file)
        if stamps.time[0] == NO_TIME:
            raise file.error("not a time; write it as 2026-01-31 14:05")
        if not stamps.local[0]:
            return int(stamps.time[0])
        return int(from_wall_clock(stamps.time, np.array([None]), file, stated_zone=stamps.zone)[0])
    except KithError as error:
        raise KithError(repr(text) + str(error).removeprefix(str(file.path))) from None
