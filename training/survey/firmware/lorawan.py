"""The uplinks of The Things Stack and ChirpStack."""

import re

from training.survey.found import Survey, Traffic
from training.survey.meanings import is_diagnostic
from training.survey.shapes import sensors_in

_LORAWAN = re.compile(r"v3/[^/]+/devices/[^/]+/(.+)|application/[^/]+/device/[^/]+/(?:event|command)/(.+)")


def read(traffic: Traffic, survey: Survey) -> None:
    for topic in list(traffic):
        if where := _LORAWAN.fullmatch(topic):
            payloads = traffic.pop(topic)
            event = where[1] or where[2]
            sensors = sensors_in(topic, payloads) if event in ("up", "status") else []
            if event == "up" and not sensors:
                survey.notes.append(f"{topic} has no decoded payload. Give the device a payload formatter or codec.")
            for found in sensors:
                found.diagnostic = event == "status" or is_diagnostic(found.key)
                if found.key == "batteryLevel":
                    found.change_source(valid={"batteryLevelUnavailable": False})
            survey.found += sensors
