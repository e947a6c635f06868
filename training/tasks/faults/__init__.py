"""Trains the faults task: an encoder, from faults injected into the site's own healthy readings."""
