"""The `[history]` table of site.toml."""

from edge_runtime.settings import Section


class HistorySettings(Section, frozen=True, kw_only=True):
    files: tuple[str, ...] = ()
    """Read when the command names none."""
    labels: str = ""
