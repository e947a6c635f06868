"""Tells people of alerts, and of a gateway or broker that has gone away."""
