"""Scores a bundle on time that it was not trained on."""
