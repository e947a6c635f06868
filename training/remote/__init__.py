"""Talking to gateways over MQTT."""
