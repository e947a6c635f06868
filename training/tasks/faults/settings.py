"""The `[faults]` table of site.toml."""

from typing import Annotated

import msgspec

from edge_runtime.settings import Section
from edge_runtime.times import Duration


class Settings(Section, frozen=True, kw_only=True):
    """docs/faults.md explains each key."""

    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Training episodes. None suits them to the amount of history."""
    ignore: tuple[str, ...] = ()
    """Measurements that are not judged. They still serve as neighbours."""
    lasting: Duration | None = None
    """How long a fault is reported before it opens an alert. None sets it by the site's false-alarm budget."""
    half_life: Duration | None = None
    """An example counts half as much as one of the same kind that ended this much later."""
    shipped_weight: Annotated[float, msgspec.Meta(ge=0)] = 30.0
    """How many taught episodes a shipped prototype is worth. At 0, the first example replaces it."""
    neighbours: bool = True
    made_up_kinds: bool = True
    """Train on invented kinds of fault as well as the built-in ones."""
