"""Signed updates: whom a gateway trusts, what a release is, and how it gets onto the disk and into service."""
