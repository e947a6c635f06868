"""The tags of Sparkplug B nodes, from their births."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from edge_runtime.data.source import CERTIFICATES, SPARKPLUG, Source
from edge_runtime.data.units import is_unit
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.errors import PayloadError
from edge_runtime.payloads.sparkplug_node import Address, Node, Tag, parse, properties
from training.survey.found import Found, Survey
from training.survey.meanings import is_diagnostic

_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Node Info/", "Device Info/", "Properties/")
_READABLE = {0, *range(schema.INT8, schema.STRING + 1), schema.TEXT}
_MOST_VALUES = 1000


def read(messages: Iterable[Message], survey: Survey) -> None:
    nodes: dict[tuple[str, str], Node] = defaultdict(Node)
    tags: dict[tuple[str, str], Found | None] = {}
    for message in messages:
        own_topic = message.topic.removeprefix(CERTIFICATES)
        address = Address.of(own_topic) if own_topic.startswith(SPARKPLUG) else None
        if address is None or address.verb == "NDEATH" or not message.payload:
            continue
        with suppress(PayloadError, ValueError):
            topic = address.data_topic()
            node = nodes[address.group, address.node]
            is_kept_birth = own_topic != message.topic
            parsed = parse(message.payload)
            for tag in node.recall(address, parsed) if is_kept_birth else node.read(address, parsed, message.retained):
                if (topic, tag[0]) not in tags:
                    tags[topic, tag[0]] = _sensor(address, tag, survey)
                if (found := tags[topic, tag[0]]) and len(found.heard) < _MOST_VALUES:
                    found.heard.append(tag[1])
    survey.found += filter(None, tags.values())
    if waiting := [f"{group}/{name}" for (group, name), node in nodes.items() if node.unborn]:
        survey.notes.append(
            f"Waiting for birth: the tags of the Sparkplug node {', '.join(waiting)} cannot be read without one. "
            "`kith init --rebirth` asks for it, which sends a command into the plant."
        )


def _sensor(address: Address, tag: Tag, survey: Survey) -> Found | None:
    name, value, metric = tag
    if name.startswith(_HOUSEKEEPING):
        return None
    device = address.device or address.node
    if metric.datatype not in _READABLE:
        survey.leave_out(f"{device}/{name}", "not a number, a boolean or a text")
        return None
    found = Found(device, name, Source(topic=address.data_topic(), field=name), "Sparkplug B")
    unit = properties(metric).get("engUnit")
    found.unit = unit if isinstance(unit, str) else ""
    if is_unit(found.unit):
        found.change_source(unit="engUnit")
    found.diagnostic = is_diagnostic(name)
    found.place = "/".join([device, *name.split("/")[:-1]])
    if metric.datatype == schema.BOOLEAN or isinstance(value, bool):
        found.kind = "state"
    return found
