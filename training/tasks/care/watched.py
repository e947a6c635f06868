"""Which sensors care watches, and what that leaves to the other tasks."""

from dataclasses import replace
from fnmatch import fnmatchcase

from edge_runtime.data.roles import Role
from edge_runtime.errors import KithError
from edge_runtime.tasks.care.spec import NAME
from training.core.job import Job
from training.roles.role import is_a_home
from training.tasks.care.settings import CareSettings


def watched_roles(job: Job) -> dict[str, Role]:
    """Of the sensors that only a person trips. There are none unless they add up to a home."""
    ignored = job.site.task(NAME, CareSettings).ignore
    sensors = job.bundle({}).manifest.sensors
    if unknown := set(ignored) - {sensor.name for sensor in sensors}:
        raise KithError(f"care.ignore: there is no sensor {min(unknown)!r}; check its spelling")
    roles = {each.name: each.role for each in sensors if each.role and each.sees_people and each.name not in ignored}
    return roles if is_a_home(roles) else {}


def beside_care(job: Job) -> Job:
    """The job for the other tasks of a bundle that has care: with the rest of the budget, and people left to care.

    `anomaly` would tell of a night's outing a second time, and call a holiday unusual. A sensor that the user has put
    in one of its groups stays there.
    """
    settings = job.site.task(NAME, CareSettings)
    roles = watched_roles(job)
    if not (roles and settings.alerts):
        return job
    anomaly = job.site.table.get("anomaly", {})
    grouped = [pattern for group in anomaly.get("groups", {}).values() for pattern in group.get("sensors", ())]
    people = [name for name in roles if not any(name == each or fnmatchcase(name, each) for each in grouped)]
    table = job.site.table | {"anomaly": anomaly | {"ignore": [*anomaly.get("ignore", ()), *people]}}
    return replace(job, site=replace(job.site, table=table), budget_share=1 - settings.share)
