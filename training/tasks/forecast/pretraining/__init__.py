"""Rebuilds the shipped weights from simulated sites: `python -m training.tasks.forecast.pretraining`."""
