"""site.toml, as typed records."""
