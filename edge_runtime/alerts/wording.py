"""What an alert says of the conditions that are part of it."""

from collections.abc import Sequence
from typing import Any

from edge_runtime.alerts import causes, outages
from edge_runtime.alerts.condition import Condition
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.severity import rank
from edge_runtime.times import local

_GIVE_NO_TIME = ("limit", "silent", "faults", "forecast")
"""The other sources say since when in their own words, or in the user's."""


class Wording:
    """Tasks write the sentence. This adds what only the whole incident knows, in the site's time and units."""

    def __init__(self, manifest: Manifest | None = None) -> None:
        self._timezone = manifest.timezone if manifest else "UTC"
        self._units = {sensor.name: sensor.unit for sensor in manifest.sensors} if manifest else {}

    def details(self, members: Sequence[Condition]) -> dict[str, Any]:
        """The fields of an alert that follow its conditions."""
        is_outage = members[0].concern.outage is not None
        leader = members[0] if is_outage else causes.leader(members)
        holding = [each for each in members if (is_outage or each.ended is None) and each is not leader]
        concerns = [each.concern for each in (leader, *holding)]
        # Anomaly knows best what was expected: a forecast's `expected` is where the reading is heading.
        by_expectation = sorted(concerns, key=lambda concern: concern.source == "anomaly")
        details = {
            "severity": max((each.concern.severity for each in members), key=rank),
            "sources": tuple(dict.fromkeys(each.concern.source for each in (leader, *members))),
            "sensors": tuple(dict.fromkeys(name for concern in concerns for name in concern.sensors)),
            "seen": {name: value for concern in concerns[::-1] for name, value in concern.seen.items()},
            "expected": {name: value for concern in by_expectation for name, value in concern.expected.items()},
        }
        return details | {"message": self._message(leader, holding, min(each.began for each in members))}

    def _message(self, leader: Condition, others: list[Condition], began: int) -> str:
        concern = leader.concern
        sentences = [concern.message]
        if leader.ended is not None and leader.worst:
            sentences = [f"The readings are back to normal. At its worst: {leader.worst}"]
        elif concern.outage and others:
            sentences = [outages.in_words([each.concern for each in (leader, *others)])]
        elif others and not any(each.concern.shared for each in (leader, *others)):
            sentences += self._second_opinions(leader, others)
        elif others and concern.source != "anomaly":
            sentences += [each.concern.message for each in others if each.concern.shared]
        if concern.source in _GIVE_NO_TIME and concern.message:
            sentences.append(f"It began at {local(began, self._timezone)}.")
        return " ".join(sentences)

    def _second_opinions(self, leader: Condition, others: list[Condition]) -> list[str]:
        """What was expected, where the leader's sentence lacks that, and what the sensor itself seems to do."""
        name = leader.concern.sensors[0]
        sentences = []
        for concern in (each.concern for each in others):
            if concern.source == "anomaly" and name in concern.expected and not concern.diagnosis:
                amount = f"{concern.expected[name]:.7g} {self._units.get(name, '')}".rstrip()
                sentences.append(f"About {amount} was expected.")
            elif concern.diagnosis and concern.sensors == (name,) and not leader.concern.diagnosis:
                sentences.append(f"The sensor itself {concern.diagnosis}.")
        return sentences
