"""A bundle as it comes out of its file, before its manifest is checked: what a migration works on."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from edge_runtime.bundle.graph import FrozenGraph


@dataclass(frozen=True)
class Contents:
    """A migration changes these tables in place. Graphs and arrays are named as in `Bundle`."""

    manifest: dict[str, Any]
    """manifest.json as plain data. Keys that had their default value may be absent."""
    graphs: dict[str, FrozenGraph]
    arrays: dict[str, NDArray]

    def spec(self, task: str) -> dict[str, Any]:
        return self.manifest["tasks"][task]["spec"]
