"""The gateway as a device in Home Assistant, through MQTT discovery."""
