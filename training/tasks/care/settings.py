"""The `[care]` table of site.toml."""

from typing import Annotated

import msgspec

from edge_runtime.settings import Section
from edge_runtime.tasks.care.spec import ALERT_KINDS, AlertKind


class CareSettings(Section, frozen=True, kw_only=True):
    """docs/care.md explains each key."""

    alerts: tuple[AlertKind, ...] = ALERT_KINDS
    share: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5
    """Of the site's false-alarm budget. The other tasks divide the rest."""
    ignore: tuple[str, ...] = ()


Settings = CareSettings
"""The name under which `Site` looks for each task's table."""
