"""Broker settings, topics, and the link to a broker."""
