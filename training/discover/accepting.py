"""Writes a device that a gateway has noticed into site.toml, from which the next round or `kith amend` takes it in."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edge_runtime.agent.new_devices.bridges import DEVICE_LIST
from edge_runtime.agent.new_devices.messages import NewDevice
from edge_runtime.errors import KithError
from edge_runtime.files import read_text, replacing
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.message import Message
from edge_runtime.settings import MAX_CONFIG_BYTES, plain
from training.amend.settings import description_of
from training.config.editing import Keys, edited
from training.config.site import Site
from training.remote.gateways import Gateways
from training.remote.new_devices import device_messages, list_devices
from training.survey.found import Found
from training.survey.inventory import name_all, take_inventory


def accept(
    gateways: Gateways, gateway: str, config: Path, topics: Sequence[str], replacing_old: bool | None = None
) -> list[str]:
    """Gives a line for each sensor. Either all of the devices are written or none, and the file's comments stay.

    A device that replaces another gives its sensors a new source, so they keep their names, limits and history.
    Where the gateway only guesses that, `replacing_old` must say whether it is so.
    """
    site = Site.load([config])
    devices = {each.topic: each for each in list_devices(gateways, gateway).devices if not each.is_followed}
    if strangers := set(topics) - devices.keys():
        raise KithError(f"{gateway} has no new device {min(strangers)!r}; `kith devices` lists them")
    read = {given.source.topic for given in site.sensors.values() if given.source}
    changes: dict[Keys, object] = {}
    lines = []
    new: list[Found] = []
    for device in (devices[topic] for topic in dict.fromkeys(topics)):
        if device.topic in read:
            lines.append(f"{device.topic}: already in {config}")
        elif _replaces(device, replacing_old):
            for name, source in device.sources.items():
                if ("sensors", name, "source") in changes:
                    raise KithError(f"two devices would replace {device.replaces}; accept one of them with --new")
                changes["sensors", name, "source"] = plain(source) | {"topic": device.topic}
                lines.append(f"{name}: now read from {device.topic}, in place of {device.replaces}")
        else:
            new += sensors_on(gateways, gateway, device)
    new = [found for found in new if not _is_listed(found, site)]
    name_all(new, site.sensors)
    for found in new:
        keys = {"kind": found.kind, "max_age": found.max_age} | description_of(found.sensor())
        changes |= {("sensors", found.name, key): value for key, value in keys.items() if value}
        lines.append(f"{found.name}: added" + "".join(f"; CHECK: {doubt}" for doubt in found.doubts))
    text = edited(read_text(config, "a config file", MAX_CONFIG_BYTES), changes)
    Site.from_table(tomllib.loads(text), str(config))
    with replacing(config.resolve(), config.stat().st_mode & 0o777) as file:
        file.write(text.encode())
    return lines


def sensors_on(gateways: Gateways, gateway: str, device: NewDevice) -> list[Found]:
    """As `kith init` would find them, in the gateway's messages and the descriptions that the broker retains."""
    messages = [*_descriptions(gateways, device), *device_messages(gateways, gateway, device.topic)]
    found = [each for each in take_inventory(messages).found if f"{each.source.topic}/".startswith(f"{device.topic}/")]
    if not found:
        raise KithError(f"no reading has come on {device.topic} so far; make the device report, or decline it")
    for each in found:
        each.change_source(broker=device.broker)
    return found


def _replaces(device: NewDevice, said: bool | None) -> bool:
    """A wrong guess would put a freezer's limit on a room's thermometer."""
    if said is None and device.replaces and not device.is_renamed:
        raise KithError(f"{device.topic} reads like {device.replaces}, which is silent; say --replacement or --new")
    if said and not device.replaces:
        raise KithError(f"the gateway knows of no device that {device.topic} replaces; change the `source` by hand")
    return bool(device.replaces) if said is None else said


def _is_listed(found: Found, site: Site) -> bool:
    return any(given.source == found.source for given in site.sensors.values())


def _descriptions(gateways: Gateways, device: NewDevice) -> list[Message]:
    """They give units and kinds. A login that may not read them does without."""
    levels = device.topic.split("/")
    bases = ["/".join(levels[:depth]) for depth in range(1, len(levels))]
    wanted = [base + leaf for base in bases for leaf in (DEVICE_LIST, "/bridge/info")]
    with suppress(KithError), Connection(gateways.broker) as connection:
        return (
            []
            if device.broker
            else connection.retained(*wanted, "homeassistant/+/+/config", "homeassistant/+/+/+/config")
        )
    return []
