"""A module per `kith-agent` command."""
