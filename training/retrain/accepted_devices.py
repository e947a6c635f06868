"""What accepted devices sent before any bundle read them, so that training need not start from nothing."""

import hashlib

from edge_runtime.agent.new_devices.bridges import source_of
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history, unpack_history
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from training.config.site import Site
from training.history.sensor_readings import configured_sensors
from training.remote.gateways import Gateways
from training.remote.new_devices import device_messages, list_devices
from training.retrain.folder import RoundFolder
from training.survey.capture import decode_all
from training.terminal import note


def pull_early_readings(gateways: Gateways, gateway: str, site: Site, folder: RoundFolder) -> None:
    """For each device that the gateway has recorded and site.toml names."""
    sensors = list(configured_sensors(site).values())
    for device in list_devices(gateways, gateway).devices:
        if own := tuple(sensor for sensor in sensors if source_of(sensor).topic == device.topic):
            readings, _ = decode_all(own, device_messages(gateways, gateway, device.topic))
            name = hashlib.sha256(f"{device.topic} {device.first_seen}".encode()).hexdigest()[:16]
            with replacing(folder.recording / f"{name}.early", PRIVATE) as file:
                file.write(pack_history(History(own, readings.in_time_order())))


def early_readings(folder: RoundFolder) -> list[History]:
    histories = []
    for path in sorted(folder.recording.glob("*.early")):
        try:
            histories.append(unpack_history(path.read_bytes()))
        except KithError as error:
            note(f"{path} is passed over: {error}")
    return histories
