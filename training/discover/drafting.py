"""`kith init` from end to end: read, listen, match, write."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge_runtime.data.sensors import MAX_SENSORS, Sensor
from edge_runtime.errors import KithError
from edge_runtime.mqtt.message import Message
from training.config.site import Site
from training.describe import printable
from training.discover.draft import Draft
from training.discover.matching import match_names, with_pairs
from training.discover.reconcile import reconcile
from training.history.read import read_history
from training.survey.found import Found, Survey
from training.survey.inventory import name_all, take_inventory
from training.survey.meanings import is_diagnostic
from training.terminal import note

_DOUBTS_SHOWN = 20


def history_sensors(paths: Sequence[Path], site: Site) -> Sequence[Sensor]:
    if not paths:
        return ()
    loaded = read_history(list(paths), site, None)
    for line in loaded.notes:
        note(line)
    return loaded.history.sensors


def survey_brokers(heard: Mapping[str, Sequence[Message]], diagnostics: bool) -> Survey:
    whole = Survey()
    for broker, messages in heard.items():
        part = take_inventory(messages, diagnostics)
        for found in part.found:
            found.change_source(broker=broker)
        whole.found += part.found
        whole.notes += part.notes
        for reason, names in part.left_out.items():
            whole.left_out.setdefault(reason, []).extend(names)
    name_all(whole.found)
    if not whole.found:
        count = sum(map(len, heard.values()))
        remedy = " ".join(whole.notes) or (
            "Listen longer with --seconds, and check that the login may read the topics. "
            "If no sensor publishes yet, leave out --broker and draft from a history alone."
        )
        raise KithError(printable(f"found no sensor in {count} messages. {remedy}"))
    if len(whole.found) > MAX_SENSORS:
        raise KithError(f"found {len(whole.found):,} sensors and a site may have {MAX_SENSORS:,}; choose with --topic")
    return whole


def make_draft(
    site: Site,
    paths: Sequence[Path],
    history: Sequence[Sensor],
    survey: Survey | None,
    folder: Path,
    diagnostics: bool,
    pairs: Mapping[str, str] | None = None,
) -> Draft:
    """`folder` is where the draft will be, and so where its relative paths start. For `pairs`, see `with_pairs`."""
    files = {"files": [Path(os.path.relpath(path, folder)).as_posix() for path in paths]} if paths else {}
    general = {"name": site.general.name, **site.table.get("site", {}), "timezone": site.timezone}
    draft = Draft(general, site.table.get("history", {}) | files, survey)
    if survey is None and any(sensor.source for sensor in history):
        survey = draft.survey = Survey([_captured(sensor) for sensor in history if sensor.source])
    if survey:
        draft.matches = with_pairs(match_names(history, survey.found), history, pairs or {})
        for found in survey.found:
            if found.name in draft.matches:
                reconcile(found, draft.matches[found.name])
    matched = {match.old.name for match in draft.matches.values()}
    history_only = []
    for sensor in history:
        if sensor.name in matched:
            continue
        if sensor.name.partition(".")[2].startswith("kithwatch_"):
            draft.ignored[sensor.name] = "Kithwatch's own output."
        elif not diagnostics and is_diagnostic(sensor.name.rpartition("/")[2]):
            draft.ignored[sensor.name] = "A diagnostic."
        elif survey:
            draft.ignored[sensor.name] = (
                "CHECK: in the history, but not found on the broker. If it is one of the sensors above, "
                "delete this table and give that sensor this name as its `history_name`."
            )
        else:
            history_only.append(sensor)
    draft.history_only = history_only
    return draft


def summarise(draft: Draft, where: str) -> None:
    live = draft.survey.found if draft.survey else []
    doubts = [f"{found.name}: {doubt}" for found in live for doubt in found.doubts]
    doubts += [
        f"{name}: in the history, but not on the broker" for name, why in draft.ignored.items() if "CHECK" in why
    ]
    for line in draft.home.summary():
        note(printable(line))
    for line in [*(draft.survey.notes if draft.survey else ()), *doubts[:_DOUBTS_SHOWN]]:
        note(printable(f"check: {line}"))
    counts = [f"{len(live) + len(draft.history_only)} sensors"]
    if live and "files" in draft.history_settings:
        counts.append(f"{len(draft.matches)} matched to the history")
    left_out = sum(map(len, draft.survey.left_out.values())) if draft.survey else 0
    counts += [
        f"{left_out + len(draft.ignored)} left out",
        f"{len(doubts)} marked CHECK",
        f"time zone {draft.general['timezone']}",
    ]
    note(f"wrote {where}: {', '.join(counts)}")


def _captured(sensor: Sensor) -> Found:
    """A capture or a recording already knows its sensors' topics."""
    assert sensor.source
    known = {key: getattr(sensor, key) for key in ("kind", "unit", "place", "quantity", "categories", "name")}
    sender = "Sparkplug B" if sensor.source.is_sparkplug else ""
    return Found("", sensor.name.rpartition("/")[2], sensor.source, sender, heard=[None], **known)
