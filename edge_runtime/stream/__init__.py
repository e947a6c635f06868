"""Readings in order: held values, the step grid, rates and windows."""
