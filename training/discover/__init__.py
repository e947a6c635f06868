"""`kith init`: drafts site.toml from files and from a broker."""
