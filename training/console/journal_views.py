"""The past: the timeline of activities, and the alerts that have cleared."""

import msgspec

from edge_runtime.agent.viewing.messages import Journal, Spell
from edge_runtime.times import NEVER
from training.console.gaps import gaps_in
from training.console.json_forms import Json, alert_json, cleared_alerts, ms
from training.console.lessons import lessons_between
from training.console.live_site import LiveSite
from training.console.overheard import NOT_HEARD
from training.core.holes import Span, outside

_NOTHING_KEPT = Journal(spells=[], cleared=[])


def cleared(site: LiveSite, gateway: str, span: int) -> Json:
    """From the gateway's own journal where it can be read, and from what the console has heard since it started."""
    heard = site.overheard.of(gateway)
    is_whole = site.can_ask(gateway)
    kept = site.remote(gateway).journal(span, None) if is_whole else _NOTHING_KEPT
    notations = site.last_seen(gateway).notations()
    return {"whole": is_whole, "alerts": [alert_json(alert, notations) for alert in cleared_alerts(heard, kept)]}


def timeline(site: LiveSite, gateway: str, span: int, end: int | None) -> Json:
    heard = site.overheard.of(gateway)
    if site.is_open(gateway):
        remote = site.remote(gateway)
        glance = remote.glance()[1]
        last = min(end or NEVER, glance.now)
        spells = _joined(remote.journal(span, end).spells, [each for each in heard.spells if each.label], last)
        gaps = gaps_in(remote.window(span, end), last)
        labels = glance.labels.get("activity", [])
        lessons = [each for each in lessons_between(site, gateway, last - span, last) if each["task"] == "activity"]
    else:
        last = min(end or NEVER, heard.latest_instant() or 0)
        spells = _joined([], list(heard.spells), last)
        gaps = [interval for spell, interval in _intervals(spells, last) if spell.label == NOT_HEARD]
        labels = []
        lessons = []
    parts = [
        msgspec.structs.asdict(spell) | {"time": ms(start), "end": ms(stop)}
        for spell, interval in _intervals(spells, last)
        if spell.label != NOT_HEARD
        for start, stop in outside(interval, gaps)
        if stop >= last - span
    ]
    return {
        "start": ms(last - span),
        "end": ms(last),
        "labels": labels,
        "spells": parts,
        "gaps": [[ms(start), ms(stop)] for start, stop in gaps],
        "lessons": lessons,
    }


def _joined(kept: list[Spell], heard: list[Spell], last: int) -> list[Spell]:
    newest_kept = kept[-1].time if kept else -NEVER
    spells = [*kept, *(spell for spell in heard if newest_kept < spell.time <= last)]
    return [spell for position, spell in enumerate(spells) if not position or spell.label != spells[position - 1].label]


def _intervals(spells: list[Spell], last: int) -> list[tuple[Spell, Span]]:
    ends = [*(spell.time for spell in spells[1:]), last]
    return [(spell, (spell.time, end)) for spell, end in zip(spells, ends, strict=False)]
