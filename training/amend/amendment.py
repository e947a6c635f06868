"""A bundle and a site's settings in, the bundle with those settings out. `kith amend` and `kith evaluate` call it."""

from dataclasses import dataclass
from difflib import get_close_matches

from msgspec.structs import replace

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.roles import Role
from edge_runtime.data.sensors import MAX_SENSORS, Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from training.amend.changes import changes_between
from training.amend.settings import KEPT_KEYS, REMOVABLE_KEYS, amended_config, keys_for_training
from training.config.rules import check_rules
from training.config.site import SensorSettings, Site
from training.core.job import Job
from training.history.infer import declared
from training.history.rows import Hint

_LIKE_A_TYPO = 0.85


@dataclass(frozen=True)
class Amendment:
    """What came of applying a site's settings to a bundle."""

    bundle: Bundle
    """The very same one, if nothing changed."""
    changes: list[str]
    """A line for each."""
    needs_training: list[str]
    """The keys that differ from the bundle's and were not applied, such as `forecast.horizon`."""


def amend(bundle: Bundle, site: Site) -> Amendment:
    """`site` is the whole truth about limits, rules, the budget and ignored sensors: what it lacks is taken out.

    Graphs know their sensors by position, so an ignored one keeps its place and a new one comes last.
    """
    old = bundle.manifest
    modelled = {sensor.name for sensor in old.sensors if old.tasks and sensor.usual}
    needs_training = keys_for_training(old, site) if old.tasks else []
    sensors = []
    for sensor in old.sensors:
        described = _described_otherwise(sensor, old, site)
        if sensor.name in modelled:
            needs_training += [f'sensors."{sensor.name}".{key}' for key in described]
            described = []
        sensors.append(_amended(sensor, old, site, described))
    sensors += _new_sensors(old, site)
    if all(sensor.ignored for sensor in sensors):
        raise KithError("every sensor would be ignored; keep one at least")
    general = site.table.get("site", {})
    new = replace(
        old,
        site=general.get("name", old.site),
        sensors=tuple(sensors),
        alerts=site.alerts,
        config=amended_config(old, site, modelled),
    )
    if not old.tasks:
        new = replace(new, timezone=general.get("timezone") or old.timezone, step=float(site.general.step or old.step))
    if not (changes := changes_between(old, new)):
        return Amendment(bundle, [], needs_training)
    check_rules(new.alerts.rules, [sensor.name for sensor in sensors if not sensor.ignored])
    amended = Bundle.from_bytes(Bundle(new, bundle.graphs, bundle.arrays).to_bytes())
    Engine(amended)  # opens it as a gateway will
    return Amendment(amended, changes, needs_training)


def _described_otherwise(sensor: Sensor, manifest: Manifest, site: Site) -> list[str]:
    """The keys, such as `kind` and `unit`, in which the settings say that the sensor is something else."""
    before = manifest.config.get("sensors", {}).get(sensor.name, {})
    stated = site.table.get("sensors", {}).get(sensor.name, {})
    edited = [key for key in stated if key not in REMOVABLE_KEYS + KEPT_KEYS and stated[key] != before.get(key)]
    wanted = replace(_declared(sensor.name, site), role=_role(sensor, site))
    return [key for key in edited if getattr(wanted, key) != getattr(sensor, key)]


def _amended(sensor: Sensor, manifest: Manifest, site: Site, described: list[str]) -> Sensor:
    wanted = _declared(sensor.name, site)
    before = manifest.config.get("sensors", {}).get(sensor.name, {})
    stated = site.table.get("sensors", {}).get(sensor.name, {})
    keys = ["low", "high", "lasting", "ignored", "watch_only", *described, *(key for key in KEPT_KEYS if key in stated)]
    if "valid" in stated or "valid" in before:  # otherwise it is a range that training inferred
        keys.append("valid")
    if "period" in described:
        keys.append("max_age")
    sensor = replace(sensor, **{key: getattr(wanted, key) for key in keys})
    if described:
        sensor = replace(sensor, role=_role(sensor, site))
    return replace(sensor, low=None, high=None, lasting=0.0) if sensor.ignored else sensor


def _role(sensor: Sensor, site: Site) -> Role | None:
    return site.roles([sensor]).get(sensor.name)


def _declared(name: str, site: Site) -> Sensor:
    return declared(name, site.sensors.get(name, SensorSettings()), Hint())


def _new_sensors(manifest: Manifest, site: Site) -> tuple[Sensor, ...]:
    known = {sensor.name.casefold(): sensor.name for sensor in manifest.sensors}
    old_names = {sensor.name for sensor in manifest.sensors}
    had_a_table = manifest.config.get("sensors", {})
    new = []
    for name, given in site.sensors.items():
        if name in old_names or given.ignore:
            continue
        is_described = given.source or given.kind or name in had_a_table
        if not is_described and (alike := get_close_matches(name.casefold(), known, 1, _LIKE_A_TYPO)):
            raise KithError(
                f"the bundle has no sensor {name!r}, but it has {known[alike[0]]!r}; correct the name, "
                "or give a `kind` or `source` to add it as a new sensor"
            )
        new.append(_declared(name, site))
    if len(old_names) + len(new) > MAX_SENSORS:
        raise KithError(f"a site may have {MAX_SENSORS:,} sensors; add fewer")
    return Job(site, History(tuple(new), NO_READINGS), manifest.step).bundle({}).manifest.sensors
