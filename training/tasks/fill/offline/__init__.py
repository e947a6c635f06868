"""Repairs a history: what `kith fill` does."""
