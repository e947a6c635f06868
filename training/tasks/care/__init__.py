"""Prepares the care task: which sensors show the resident, and the diary of the history's days."""
