"""A file per network, and the layers that they share."""
