"""Readings and a time in, results and concerns out. It has no I/O and no clock."""
