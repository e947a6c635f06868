"""A survey of made-up messages, and a decoder for what it found."""

from edge_runtime.mqtt.message import Message
from tests.support.wire import NOW, Wire, encoded
from training.survey.inventory import name_all, take_inventory


def messages(pairs):
    return [Message(NOW + turn, topic, encoded(payload), False) for turn, (topic, payload) in enumerate(pairs)]


def survey(*pairs):
    result = take_inventory(messages(pairs))
    name_all(result.found)
    return result


def sensors(*pairs):
    return {found.name: found for found in survey(*pairs).found}


def wire(found):
    return Wire(*(each.sensor() for each in found.values()))
