"""Z-Wave JS UI's topic per value."""

import re
from collections.abc import Iterator

from training.survey.found import Found, Traffic, take
from training.survey.meanings import is_diagnostic, room_in
from training.survey.shapes import sensors_in

_ZWAVE_NOISE = re.compile(
    r"/(_CLIENTS|_EVENTS|driver|configuration|version|manufacturer_specific|wake_up|indicator)/|"
    r"^[^/]+/\d+/(112|114|132|134|135)/|/(lastActive|nodeinfo|targetValue|duration|status|set)$"
)


def read(traffic: Traffic) -> Iterator[Found]:
    gateways = [topic for topic in traffic if re.fullmatch(r".+/_CLIENTS/ZWAVE_GATEWAY-[^/]+/status", topic)]
    for base in dict.fromkeys([*(topic.partition("/_CLIENTS/")[0] for topic in gateways), "zwave"]):
        own = take(traffic, base + "/")
        for topic, payloads in own.items():
            for found in () if _ZWAVE_NOISE.search(topic) else sensors_in(topic, payloads):
                path = topic.removeprefix(base + "/").removesuffix("/currentValue")
                parts = re.fullmatch(r"(.+?)/([^/]+)/(?:endpoint_)?(\d+)(?:/(.+))?", path)
                if parts is None or found.source.field:
                    continue
                found.device, found.sender = parts[1], "Z-Wave JS UI"
                found.key = (parts[4] or parts[2]) + ("" if parts[3] == "0" else f" {parts[3]}")
                found.place = found.device.rpartition("/")[0] or room_in(found.device)
                found.diagnostic = parts[2] in ("battery", "128") or is_diagnostic(found.key)
                found.also_needs(
                    *(each for each in gateways if each.startswith(base + "/")), f"{base}/{parts[1]}/status"
                )
                if found.key.endswith("Door_state"):
                    found.kind = "state"
                    found.change_source(words={"22": 1.0, "23": 0.0})
                elif found.key.endswith("Motion_sensor_status"):
                    found.kind = "state"
                yield found
