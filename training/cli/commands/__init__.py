"""A module per `kith` command."""
