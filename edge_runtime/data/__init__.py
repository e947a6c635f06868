"""Sensors, their readings and histories."""
