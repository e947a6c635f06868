"""Runs the rounds of `kith retrain` when they are due."""
