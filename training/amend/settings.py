"""The settings that an amendment aims at, and which of their keys only training can change."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.sensors import Sensor
from edge_runtime.settings import gather, plain
from edge_runtime.tasks import TASKS
from training.config.site import Site, settings_class
from training.core.listing import listed

Table = dict[str, Any]
LIMIT_KEYS = ("low", "high", "lasting")
REMOVABLE_KEYS = (*LIMIT_KEYS, "valid", "ignore", "watch_only", "history_name")
"""Of a sensor. One that the settings do not have is taken out of the bundle."""
KEPT_KEYS = ("source", "max_age")
"""Training may have found these by itself, so the bundle keeps its own unless the settings give another."""
_DESCRIBING_KEYS = ("kind", "unit", "place", "quantity", "categories", "source")


def settings_in(manifest: Manifest) -> Table:
    """What the bundle was made from, with the time zone and the sources that training found by itself."""
    table = copy.deepcopy(manifest.config)
    table.setdefault("site", {})["timezone"] = manifest.timezone
    for sensor in manifest.sensors:
        stated = table.get("sensors", {}).get(sensor.name, {})
        if sensor.source and "source" not in stated:
            table.setdefault("sensors", {})[sensor.name] = description_of(sensor) | stated
    return table


def description_of(sensor: Sensor) -> Table:
    """What a bundle knows of a sensor that a file of bare readings does not say, as keys of site.toml."""
    return {key: value for key, value in plain(sensor).items() if key in _DESCRIBING_KEYS}


def wanted_site(base: Table, configs: Sequence[Path], overrides: Sequence[str]) -> Site:
    """`base` under the files and then the overrides. TOML has no null, so an empty text takes a sensor's key out."""
    table = gather(configs, overrides, base)
    sensors = table.get("sensors")
    for given in sensors.values() if isinstance(sensors, dict) else ():
        for key in REMOVABLE_KEYS if isinstance(given, dict) else ():
            if given.get(key) == "":
                del given[key]
    where = " with ".join([*map(str, configs), *(["--set"] if overrides else [])])
    return Site.from_table(table, where or "settings", configs[0].parent if configs else Path())


def keys_for_training(manifest: Manifest, site: Site) -> list[str]:
    """Those outside `[sensors]` that `site` states otherwise than the bundle was trained with.

    The rest of `[history]` only says which files the next training reads, and how.
    """
    trained = Site.from_table(manifest.config, "the bundle's settings")
    general = msgspec.structs.replace(trained.general, timezone=manifest.timezone, step=manifest.step)
    keys = _differing("site", general, site.general, site.table.get("site", {}).keys() - {"name"})
    keys += _differing(
        "history", trained.history, site.history, site.table.get("history", {}).keys() & {"exclude", "missing"}
    )
    for task in TASKS:
        kind = settings_class(task)
        keys += _differing(task, trained.task(task, kind), site.task(task, kind), set(site.table.get(task, {})))
    return keys


def needs_training(keys: Sequence[str]) -> str:
    return f"a change of {listed(keys)} needs training"


def amended_config(manifest: Manifest, site: Site, modelled: set[str]) -> Table:
    """The bundle's settings, with those of `site` that an amendment can honour. `modelled` are sensors' names."""
    config = copy.deepcopy(manifest.config)
    config["alerts"] = site.table.get("alerts", {})
    if "name" in site.table.get("site", {}):
        config.setdefault("site", {})["name"] = site.general.name
    sensors = config.pop("sensors", {})
    for given in sensors.values():
        for key in REMOVABLE_KEYS:
            given.pop(key, None)
    for name, given in site.table.get("sensors", {}).items():
        honoured = {key: given[key] for key in given if name not in modelled or key in REMOVABLE_KEYS + KEPT_KEYS}
        sensors[name] = sensors.get(name, {}) | honoured
    return config | {"sensors": sensors}


def _differing(table: str, old: object, new: object, stated: set[str]) -> list[str]:
    return [f"{table}.{key}" for key in sorted(stated) if getattr(old, key) != getattr(new, key)]
