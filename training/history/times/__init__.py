"""A table's time cells to instants."""
