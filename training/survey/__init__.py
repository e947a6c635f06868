"""Finds a site's sensors in its MQTT traffic, for `kith init` and for reading captures."""
