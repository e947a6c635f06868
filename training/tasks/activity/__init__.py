"""Trains and scores activity recognition."""
