"""The settings of a round: site.toml, and what only the running bundle knows."""

import copy
from dataclasses import replace

from edge_runtime.bundle.manifest import Manifest
from training.amend.settings import LIMIT_KEYS, Table, description_of, settings_in
from training.config.site import Site


def site_for_training(site: Site, running: Manifest) -> tuple[Site, list[str]]:
    """Also gives the limits and rules that it kept from the running bundle, in words.

    A recording has bare numbers, so units and sources that came from an export or a capture are carried on. So are
    limits and rules: one that was set with `kith amend --set` must not vanish in the night.
    """
    table = copy.deepcopy(site.table)
    general = table.setdefault("site", {})
    general["timezone"] = general.get("timezone") or running.timezone
    general.setdefault("name", running.site)
    sensors = table.setdefault("sensors", {})
    taken_over = {given.history_name for name, given in site.sensors.items() if given.history_name != name}
    kept = []
    for sensor in running.sensors:
        stated = sensors.get(sensor.name, {})
        if stated.get("ignore") or (sensor.name in taken_over and not stated):
            continue
        known = description_of(sensor)
        if stated.get("kind", sensor.kind) != sensor.kind:
            known.pop("categories", None)
        limits = {key: value for key in LIMIT_KEYS[:2] if (value := getattr(sensor, key)) is not None}
        if limits and stated.keys().isdisjoint(limits):
            known |= limits | {"lasting": sensor.lasting}
            kept.append(f"the limit of {sensor.name}")
        sensors[sensor.name] = known | stated
    names = {rule.name for rule in site.alerts.rules}
    for rule in running.config.get("alerts", {}).get("rules", ()):
        if rule["name"] not in names and not sensors.get(rule.get("sensor"), {}).get("ignore"):
            table.setdefault("alerts", {}).setdefault("rules", []).append(rule)
            kept.append(f"the rule {rule['name']!r}")
    return _with_table(site, table), kept


def site_with_accepted_devices(site: Site, running: Manifest) -> Site:
    """The running bundle's own settings, with only the new sensors and the sources of site.toml."""
    table = settings_in(running)
    sensors = table.setdefault("sensors", {})
    names = {sensor.name for sensor in running.sensors}
    for name, stated in site.table.get("sensors", {}).items():
        if name not in names:
            sensors[name] = stated
        elif "source" in stated:
            sensors.setdefault(name, {})["source"] = stated["source"]
    return _with_table(site, table)


def _with_table(site: Site, table: Table) -> Site:
    where = " with ".join([*map(str, site.configs), "the running bundle's settings"])
    return replace(Site.from_table(table, where, site.folder), configs=site.configs)
