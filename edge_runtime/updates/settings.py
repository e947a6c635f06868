"""The `[updates]` table of a gateway's config."""

from typing import Annotated

import msgspec

from edge_runtime.settings import Section
from edge_runtime.times import Duration


class UpdateSettings(Section, frozen=True, kw_only=True):
    """How closely a new bundle is checked before it counts as good."""

    approval: bool = False
    """A checked bundle waits for the `approve` command."""
    trial: Duration = Duration(600)
    """How long a new bundle must run before it counts as good."""
    check_timeout: Duration = Duration(120)
    max_slowdown: Annotated[float, msgspec.Meta(ge=1)] = 10
    max_extra_alerts: Annotated[int, msgspec.Meta(ge=0)] = 10
    """Over the recent recording, beyond twice the running bundle's."""
