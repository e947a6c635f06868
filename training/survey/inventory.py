"""All the sensors in a broker's traffic, each once and under a name of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote

from edge_runtime.data.source import CERTIFICATES, SPARKPLUG, check_topic
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads.availability import parse_presence
from edge_runtime.payloads.errors import PayloadError
from training.survey import discovery, firmware, zigbee
from training.survey.field_names import unused_name
from training.survey.found import Found, FoundIndex, Survey, Traffic
from training.survey.meanings import complete, is_diagnostic
from training.survey.shapes import sensors_in

_MOST_PAYLOADS = 2000
"""Of one topic, spread over the capture."""
_NOT_READINGS = re.compile(r"(^|/)(set|get|cmd|cmnd|command|commands|rpc|config|debug|log|logs|\$[^/]*)(/|$)")
_SIGNAL = re.compile(r"(.+)/(availability|available|online|connected|lwt|will|status|\$state)", re.IGNORECASE)
DIAGNOSTIC = "diagnostics and device settings"


def take_inventory(messages: Sequence[Message], diagnostics: bool = False) -> Survey:
    """The sensors of one broker. They have no `name` until `name_all` has seen those of every broker."""
    survey = Survey()
    traffic = _by_topic(messages)
    if any(message.topic.startswith((SPARKPLUG, CERTIFICATES)) for message in messages):
        from training.survey import sparkplug_tags

        sparkplug_tags.read(messages, survey)
    described = discovery.read(traffic, survey)
    bridges = tuple(base + "/" for base in zigbee.read(traffic, survey))
    firmware.read(traffic, survey)
    _read_the_rest(traffic, survey)
    sensors = _without_copies(_with_descriptions(_joined(survey.found), described, bridges), survey)
    survey.found = []
    for found in sensors:
        if reason := DIAGNOSTIC if found.diagnostic and not diagnostics else complete(found):
            survey.leave_out(_plain_name(found), reason)
        else:
            survey.found.append(found)
    return survey


def name_all(sensors: list[Found], taken: Iterable[str] = ()) -> None:
    """`device/key`. Where two would share that, the topic tells them apart, and then a number."""
    used = set(taken)
    wanted = Counter(map(_plain_name, sensors))
    for found in sorted(sensors, key=lambda each: (each.source.broker, each.source.topic, each.source.field)):
        name = _plain_name(found)
        if wanted[name] > 1 or name in used:
            levels = [found.source.broker, *found.source.topic.removeprefix(SPARKPLUG).split("/")]
            skipped = {"", "DDATA", "NDATA", *name.split("/")}
            name = "/".join([*(level for level in levels if level not in skipped), name])
            if found.source.is_sparkplug:
                found.place = name.rpartition("/")[0]
        found.name = unused_name(name, used)
        used.add(found.name)
    sensors.sort(key=lambda found: found.name.casefold())


def _plain_name(found: Found) -> str:
    name = "/".join(filter(None, (found.device, found.key))) or found.source.topic
    return "".join(each if each.isprintable() else " " for each in name).strip() or "unnamed"


def _by_topic(messages: Sequence[Message]) -> Traffic:
    everything: Traffic = defaultdict(list)
    for message in messages:
        everything[message.topic].append(message.payload)
    traffic = {}
    for topic in sorted(everything):
        with suppress(ValueError):
            check_topic(topic)
            if not topic.startswith((SPARKPLUG, "$")):
                stride = -(-len(everything[topic]) // _MOST_PAYLOADS)
                traffic[topic] = everything[topic][::-stride][::-1]
    return traffic


def _read_the_rest(traffic: Traffic, survey: Survey) -> None:
    signals = {}
    for topic in list(traffic):
        if (where := _SIGNAL.fullmatch(topic)) and _is_signal(where[2], traffic[topic]):
            signals[where[1]] = topic
            del traffic[topic]
    for topic, payloads in traffic.items():
        is_default = topic.startswith("sensors/")
        for found in sensors_in(topic, payloads) if is_default or not _NOT_READINGS.search(topic) else ():
            found.diagnostic = is_diagnostic(found.key) and not is_default
            if is_default and not found.source.field:
                found.device, _, found.key = unquote(topic.removeprefix("sensors/")).rpartition("/")
            elif is_default:
                found.device = found.device.removeprefix("sensors/")
            elif radio := re.fullmatch(r".*rtl_433.*?/devices/(.+)", found.device):
                found.device = radio[1]
                found.sender = "rtl_433"
                found.second_best = True
                found.diagnostic |= found.key in ("mic", "protocol", "freq", "noise", "mod")
            levels = topic.split("/")
            above = ("/".join(levels[:depth]) for depth in range(1, len(levels) + 1))
            found.also_needs(*(signals[folder] for folder in above if folder in signals))
            survey.found.append(found)


def _is_signal(level: str, payloads: list[bytes]) -> bool:
    """A `status` of 1 or ON is a machine's state, not its presence."""
    if level.lower() == "status" and not all(re.search(rb"(?i)o(n|ff)line|connected|^$", each) for each in payloads):
        return False
    try:
        return bool([parse_presence(payload) for payload in payloads if payload])
    except PayloadError:
        return False


def _joined(sensors: list[Found]) -> dict[Hashable, Found]:
    by_address: dict[Hashable, Found] = {}
    for found in sensors:
        if (first := by_address.setdefault(found.address, found)) is not found:
            first.heard += found.heard
            first.change_source(also=first.source.also | found.source.also)
    return by_address


def _with_descriptions(known: dict[Hashable, Found], described: list[Found], bridges: tuple[str, ...]) -> list[Found]:
    """A discovery config knows better than a guess from messages. A Zigbee bridge's own list knows best."""
    seen: set[Hashable] = set()
    index = FoundIndex(known.values())
    for found in sorted(described, key=lambda each: (each.diagnostic, bool(each.doubts))):
        guesses = index.read_by(found.source)
        guess = guesses[0] if len(guesses) == 1 else None
        if found.address in seen:
            continue
        seen.add(found.address)
        if guess and guess.sender == zigbee.SENDER and found.source.topic.startswith(bridges):
            guess.entity = found.entity
            guess.place = found.place or guess.place
        elif len(guesses) <= 1 and not found.source.topic.startswith(bridges):
            if guess:
                _take_over(found, guess)
                known.pop(guess.address, None)
            known[found.address] = found
    return list(known.values())


def _take_over(described: Found, guess: Found) -> None:
    """What only the messages, or the sender's own convention, show."""
    described.heard = guess.heard
    described.sender = guess.sender or described.sender
    described.max_age = described.max_age or guess.max_age
    described.also_needs(*guess.source.availability)
    described.change_source(also=guess.source.also)
    if described.unit == guess.unit and described.source.scale == 1:
        described.change_source(unit=guess.source.unit)
    if described.source.field:
        described.change_source(time=guess.source.time if guess.source.field else "time")


def _without_copies(sensors: list[Found], survey: Survey) -> list[Found]:
    best = {(found.device, found.key) for found in sensors if not found.second_best}
    direct = {found.entity for found in sensors if found.sender != "Statestream"}
    kept = []
    for found in sensors:
        if found.sender == "Statestream":
            is_copy = found.entity in direct
        else:
            is_copy = found.second_best and (found.device, found.key) in best
        if is_copy:
            survey.leave_out(_plain_name(found), "second copies of a sensor")
        else:
            kept.append(found)
    return kept
