"""Fits the expectation model, which `edge_runtime.expectation` runs."""
