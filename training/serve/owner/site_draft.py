"""The steps of set-up that write site.toml: the sensors with their rooms, and the exports."""

from typing import Annotated, Literal

import msgspec

from edge_runtime.data.roles import EXITS
from edge_runtime.data.source import default_topic
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.payloads.channel import as_text
from training.config.editing import Keys
from training.config.site import Site
from training.discover import drafting
from training.discover.listen import check_filters
from training.history.infer import declared
from training.history.rows import Hint
from training.roles.role import is_a_home, role_setting
from training.roles.vocabulary import ROOMS, THINGS
from training.serve.folder import ServeFolder
from training.serve.owner.checklist import read_record, write_record
from training.serve.owner.exports import MAX_EXPORT_BYTES, Exports
from training.serve.owner.findings import SetupFindings, for_reading, survey_of
from training.serve.owner.hazards import has_rule, is_hazard_alarm, rules_with
from training.serve.owner.jobs import PageJob
from training.serve.owner.site_file import SensorEdits, SiteFile, sensor_changes

_LONGEST_VALUE = 24


class SiteForm(msgspec.Struct, frozen=True, kw_only=True):
    """The site's name and zone, and the owner's changes to its sensors."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    timezone: str
    sensors: SensorEdits = {}
    alarms: dict[str, bool] = {}
    """Whether each leak, smoke or gas alarm gets its rule."""


class ListeningForm(SiteForm, frozen=True, kw_only=True):
    """The options of `kith init --broker`."""

    seconds: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 60
    filters: Annotated[tuple[str, ...], msgspec.Meta(max_length=100)] = ()
    rebirth: bool = False


class ReadingForm(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of `[history]` that settle what a file may leave open."""

    date_order: Literal["day", "month", "year"] | None = None
    decimal: Literal["point", "comma"] | None = None


class SiteDraft:
    """Drafts site.toml. One that was there before set-up began keeps its sensors and its history as they are."""

    def __init__(self, folder: ServeFolder, file: SiteFile) -> None:
        self.exports = Exports(folder.root / "exports")
        self._file = file
        self._findings_file = folder.state / "findings"

    @property
    def is_ours(self) -> bool:
        return self._findings_file.exists() or not self._file.path.exists()

    def save(self, form: SiteForm) -> None:
        general = {"name": form.name.strip(), "timezone": form.timezone.strip()}
        if not self._file.path.exists():
            findings = self._findings()
            write_record(self._findings_file, findings)  # first, so that the file is known for ours
            self._redraft(findings, Site.from_table({"site": general}, "the site", self._file.path.parent))
        changes: dict[Keys, object] = {("site", key): value for key, value in general.items()}
        if form.alarms:
            changes["alerts", "rules"] = rules_with(self._file.site(), form.alarms) or None
        self._file.change(changes | sensor_changes(form.sensors))

    def listen(self, job: PageJob, broker: BrokerSettings, form: ListeningForm) -> None:
        check_filters(form.filters, "the topic filter")
        self.save(form)
        survey = job.in_child(survey_of, broker, form.filters or ["#"], form.seconds, form.rebirth)
        findings = self._findings()
        findings.add(survey)
        self._redraft(findings, self._file.site())

    def read_exports(self, job: PageJob, form: ReadingForm) -> None:
        findings = self._findings()
        self._file.change({("history", key): value for key, value in msgspec.structs.asdict(form).items()})
        paths = self.exports.paths()
        job.report("reading the files")
        site = for_reading(self._file.site())
        findings.exported = list(job.in_child(drafting.history_sensors, paths, site)) if paths else []
        findings.exports = [path.name for path in paths]
        self._redraft(findings, self._file.site())

    def remove_export(self, name: str) -> None:
        findings = self._findings()
        self.exports.remove(name)
        if name in findings.exports:  # the others are read again, and another file may come under this name
            findings.exports = []
            findings.exported = []
            self._redraft(findings, self._file.site())

    def pair(self, pairs: dict[str, str]) -> None:
        findings = self._findings()
        if strangers := set(pairs.values()) - {"", *(sensor.name for sensor in findings.exported)}:
            raise KithError(f"the files have no sensor {min(strangers)!r}")
        given_away = set(pairs.values()) - {""}
        findings.pairs = {live: old for live, old in findings.pairs.items() if old not in given_away} | pairs
        self._redraft(findings, self._file.site())

    def check_complete(self) -> None:
        if self.is_ours and self._findings().exports != [path.name for path in self.exports.paths()]:
            raise KithError("a file has not been read yet; read it, or remove it")
        site = self._file.site()
        if not site.history.files and all(given.ignore for given in site.sensors.values()):
            raise KithError("there is no sensor yet; listen to the broker, or add an export")

    def sensors_view(self) -> dict[str, object]:
        if not self._file.path.exists():
            return {"is_ours": True, "name": "", "timezone": "", "sensors": [], "notes": []}
        site = self._file.site()
        findings = self._findings() if self.is_ours else SetupFindings()
        survey = findings.survey
        found = {each.name: each for each in survey.found} if survey else {}
        only_exported = findings.draft(site, self.exports.folder).ignored
        sensors = [declared(name, given, Hint()) for name, given in site.sensors.items() if name not in only_exported]
        roles = site.roles([sensor for sensor in sensors if not sensor.ignored])
        is_home = is_a_home(roles)
        notes = list(survey.notes) if survey else []
        if is_home and not any(role.thing in EXITS for role in roles.values()):
            notes.append("No sensor is taken for the front door's, so an outing will look like stillness.")
        rows = [
            {
                "name": sensor.name,
                "kind": site.sensors[sensor.name].kind or "",
                "unit": sensor.unit,
                "place": sensor.place,
                "ignore": sensor.ignored,
                "topic": sensor.source.topic if sensor.source else default_topic(sensor.name),
                "last": _last_value(found[sensor.name].heard) if sensor.name in found else "",
                "doubts": found[sensor.name].doubts if sensor.name in found else [],
                "is_alarm": is_hazard_alarm(sensor),
                "has_rule": has_rule(site, sensor.name),
                "role": site.sensors[sensor.name].role,
                "taken_for": role_setting(roles[sensor.name]) if sensor.name in roles else "",
            }
            for sensor in sensors
        ]
        return {
            "is_ours": self.is_ours,
            "name": site.general.name,
            "timezone": site.timezone,
            "sensors": rows,
            "is_home": is_home,
            "rooms": list(ROOMS),
            "things": list(THINGS),
            "notes": notes,
            "left_out": {reason: len(names) for reason, names in survey.left_out.items()} if survey else {},
        }

    def history_view(self) -> dict[str, object]:
        site = self._file.site()
        if not self.is_ours:
            return {"is_ours": False, "files": site.history.files}
        findings = self._findings()
        draft = findings.draft(site, self.exports.folder)
        live = [found for found in draft.survey.found if found.name in site.sensors] if draft.survey else []
        pairs = [
            {
                "name": found.name,
                "exported": draft.matches[found.name].old.name if found.name in draft.matches else "",
                "is_sure": found.name in draft.matches and draft.matches[found.name].is_sure,
                "doubts": [doubt for doubt in found.doubts if "history" in doubt and "`history_name`" not in doubt],
            }
            for found in live
            if not site.sensors[found.name].ignore
        ]
        return {
            "is_ours": True,
            "most_bytes": MAX_EXPORT_BYTES,
            "files": [
                {"name": path.name, "bytes": path.stat().st_size, "is_read": path.name in findings.exports}
                for path in self.exports.paths()
            ],
            "reading": ReadingForm(date_order=site.history.date_order, decimal=site.history.decimal),
            "exported": [sensor.name for sensor in findings.exported],
            "pairs": pairs if findings.exported else [],
        }

    def _findings(self) -> SetupFindings:
        if not self.is_ours:
            raise KithError(f"{self._file.path} was there before set-up began; edit it by hand, or move it away")
        return read_record(self._findings_file, SetupFindings) or SetupFindings()

    def _redraft(self, findings: SetupFindings, site: Site) -> None:
        findings.redraft(self._file, site, self.exports.folder)
        write_record(self._findings_file, findings)


def _last_value(heard: list[object]) -> str:
    last = next((value for value in reversed(heard) if value is not None), "")
    return f"{last:.6g}" if isinstance(last, float) else as_text(last)[:_LONGEST_VALUE]
