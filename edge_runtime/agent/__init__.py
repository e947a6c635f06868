"""The live agent: MQTT in, MQTT out."""
