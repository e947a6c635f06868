"""Home Assistant's core and MQTT integration, with no web server. Run by a Python that has it installed.

It takes a JSON line, either [] or [domain, service, data], and answers with its states, its warnings, and what
the automation of the docs has notified.
"""

import asyncio
import json
import logging
import os
import re
import sys
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components.mqtt.const import CONFIG_ENTRY_MINOR_VERSION, CONFIG_ENTRY_VERSION
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import parse_yaml

PAGE = Path(__file__).parents[4] / "docs/home-assistant.md"


async def main(folder, port):
    warnings, notified = [], []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: warnings.append(f"{record.name}: {record.getMessage()}")
    for name in (
        "components",
        "config_entries",
        "helpers.template",
        "helpers.entity",
        "helpers.entity_platform",
        "core",
    ):
        logging.getLogger(f"homeassistant.{name}").addHandler(handler)
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload"})
    await hass.async_start()
    await hass.config_entries.async_add(
        config_entries.ConfigEntry(
            domain="mqtt",
            title="mqtt",
            data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
            version=CONFIG_ENTRY_VERSION,
            minor_version=CONFIG_ENTRY_MINOR_VERSION,
            source="user",
            options={},
            unique_id=None,
            discovery_keys=MappingProxyType({}),
            subentries_data=None,
        )
    )
    automation = re.search(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1].replace("_home_", "_gw_")
    notify = "persistent_notification", "create"
    await async_setup_component(hass, "automation", {"automation": parse_yaml(automation)})
    hass.services.async_register(*notify, lambda call: notified.append(call.data["message"]))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {state.entity_id: {"state": state.state, **state.attributes} for state in hass.states.async_all()}
        print(json.dumps({"notified": notified, "states": states, "warnings": warnings}, default=str), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
