"""Learns what is normal from a history with no labels, and sets thresholds to the false-alarm budget."""
