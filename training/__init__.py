"""The workstation: history in, bundle out."""
