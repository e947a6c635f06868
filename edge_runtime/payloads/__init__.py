"""MQTT messages to readings."""
