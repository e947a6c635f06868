"""What set-up has heard on the broker and read in exports, and the site.toml that follows, as `kith init` drafts it."""

import copy
import signal
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomlkit

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from training.config.editing import Keys, edited
from training.config.site import Site
from training.discover import drafting
from training.discover.draft import Draft
from training.discover.listen import listen
from training.serve.owner.site_file import SiteFile, version_of
from training.survey.found import Survey
from training.survey.inventory import name_all

_VALUES_KEPT = 50


class SetupFindings(msgspec.Struct, kw_only=True):
    """The file serve/findings. With it, site.toml can be drafted again in a moment."""

    format: Literal[1] = 1
    survey: Survey | None = None
    exports: list[str] = []
    """The files that were read, by name."""
    exported: list[Sensor] = []
    pairs: dict[str, str] = {}
    """The owner's word on which name in the exports a live sensor has. Empty is none."""
    drafted: str = ""
    """The text of the last draft."""

    def add(self, survey: Survey) -> None:
        """What was heard before stays, under its name: a door may report only once while someone listens."""
        if self.survey:
            known = {found.address for found in self.survey.found}
            new = [found for found in survey.found if found.address not in known]
            name_all(new, [found.name for found in self.survey.found])
            survey.found = sorted([*self.survey.found, *new], key=lambda found: found.name.casefold())
        self.survey = survey

    def draft(self, site: Site, exports_folder: Path) -> Draft:
        paths = [exports_folder / name for name in self.exports]
        survey = copy.deepcopy(self.survey)  # matching converts its sensors to the units of the history
        return drafting.make_draft(for_reading(site), paths, self.exported, survey, site.folder, False, self.pairs)

    def redraft(self, file: SiteFile, site: Site, exports_folder: Path) -> None:
        """A file that its owner has changed gets only the keys that the findings have changed, and keeps the rest."""
        text = file.text()
        draft = self.draft(site, exports_folder)
        drafted = draft.text()
        if text in ("", self.drafted):
            file.write(drafted, version_of(text))
        else:
            old, new, own = (tomllib.loads(each) for each in (self.drafted, drafted, text))
            file.write(edited(text, _explained(dict(_changes(old, new, own)), draft)), version_of(text))
        self.drafted = drafted


def for_reading(site: Site) -> Site:
    """As `kith init` reads a history: by `[site]` and `[history]` alone, so that each sensor has its own name."""
    history = {key: value for key, value in site.table.get("history", {}).items() if key != "files"}
    return Site.from_table({"site": site.table.get("site", {}), "history": history}, "site.toml", site.folder)


def survey_of(broker: BrokerSettings, filters: Sequence[str], seconds: float, rebirth: bool) -> Survey:
    """For a child process. Ctrl-C ends the listening early."""
    heard = listen({"": broker}, filters, seconds, rebirth)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        survey = drafting.survey_brokers(heard, diagnostics=False)
    except KithError as error:
        raise KithError(_in_the_pages_words(str(error))) from None
    for found in survey.found:
        del found.heard[:-_VALUES_KEPT]
    return survey


def _in_the_pages_words(message: str) -> str:
    for option, words in {
        " with --seconds": "",
        "leave out --broker and draft from": "go on, and start from",
        "--topic": "a topic filter",
        "--rebirth": "the option that asks for births",
    }.items():
        message = message.replace(option, words)
    return message


def _changes(old: Any, new: Any, own: Any, keys: Keys = ()) -> Iterator[tuple[Keys, object]]:
    """From `old` to `new`, wherever `own` still has what `old` had. None stands for a key that is absent."""
    if old == new:
        return
    if new is None and own == old:
        yield keys, None
    elif all(isinstance(each, dict | None) for each in (old, new, own)):
        if own is None and old is not None:  # the owner has deleted this table
            return
        old, new, own = (each or {} for each in (old, new, own))
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), own.get(key), (*keys, key))
    elif own == old:
        yield keys, new


def _explained(changes: dict[Keys, object], draft: Draft) -> dict[Keys, object]:
    for name, why in draft.ignored.items():
        if changes.get(keys := ("sensors", name, "ignore")):
            changes[keys] = tomlkit.item(True).comment(why)
    return changes
