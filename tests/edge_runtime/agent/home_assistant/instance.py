"""Home Assistant's core and MQTT integration, with no web server. Run by a Python that has it installed.

It takes a JSON line: [], [event, data] or [domain, service, data]. It answers with its states, its warnings, what the
automation of the docs has notified, and what the blueprint has sent to a phone.
"""

import asyncio
import json
import logging
import os
import re
import shutil
import sys
from pathlib import Path
from types import MappingProxyType, ModuleType

from homeassistant import bootstrap, components, config_entries, core, loader
from homeassistant.components.mqtt.const import CONFIG_ENTRY_MINOR_VERSION, CONFIG_ENTRY_VERSION
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import parse_yaml

PAGE = Path(__file__).parents[4] / "docs/home-assistant.md"
BLUEPRINT = Path(__file__).parents[4] / "packaging/blueprints/kithwatch-phone.yaml"


def entry(domain, data, **options):
    return config_entries.ConfigEntry(
        domain=domain,
        title=domain,
        data=data,
        version=CONFIG_ENTRY_VERSION,
        minor_version=CONFIG_ENTRY_MINOR_VERSION,
        source="user",
        options={},
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
        **options,
    )


async def blueprint_automation(hass, pushed):
    """The app's own device action checks and renders each notification. The rest of the integration is a stand-in."""
    app = sys.modules["homeassistant.components.mobile_app"] = ModuleType("mobile_app")
    app.__path__ = [str(Path(components.__file__).with_name("mobile_app"))]
    util = sys.modules["homeassistant.components.mobile_app.util"] = ModuleType("util")
    util.get_notify_service = util.supports_push = util.webhook_id_from_device_id = lambda *_: "phone"
    hass.services.async_register("notify", "phone", lambda call: pushed.append(dict(call.data)))
    await hass.config_entries.async_add(
        own := entry("mobile_app", {}, disabled_by=config_entries.ConfigEntryDisabler.USER)
    )
    phone = device_registry.async_get(hass).async_get_or_create(
        config_entry_id=own.entry_id, identifiers={("mobile_app", "phone")}
    )
    (folder := Path(hass.config.path("blueprints/automation"))).mkdir(parents=True)
    shutil.copy(BLUEPRINT, folder)
    inputs = {"problem": "binary_sensor.kithwatch_gw_problem", "phone": phone.id, "away_minutes": 0, "can_teach": True}
    return {"use_blueprint": {"path": BLUEPRINT.name, "input": inputs}}


async def main(folder, port):
    warnings = []
    notified = []
    pushed = []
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
    await hass.config_entries.async_add(entry("mqtt", {"broker": "127.0.0.1", "port": port, "protocol": "5"}))
    automation = re.search(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1].replace("_home_", "_gw_")
    notify = "persistent_notification", "create"
    automations = [parse_yaml(automation), await blueprint_automation(hass, pushed)]
    await async_setup_component(hass, "automation", {"automation": automations})
    hass.services.async_register(*notify, lambda call: notified.append(call.data["message"]))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if len(call := json.loads(line)) == 2:
            hass.bus.async_fire(*call)
        elif call:
            await hass.services.async_call(*call, blocking=True)
        states = {state.entity_id: {"state": state.state, **state.attributes} for state in hass.states.async_all()}
        answer = {"notified": notified, "pushed": pushed, "states": states, "warnings": warnings}
        print(json.dumps(answer, default=str), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
