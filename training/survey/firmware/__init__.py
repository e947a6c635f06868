"""A file per topic convention: which topics are readings, whose, and in what unit.

The shapes of their payloads are read in `shapes`.
"""

from training.survey.firmware import entities, lorawan, shelly, tasmota, zwave
from training.survey.found import Survey, Traffic


def read(traffic: Traffic, survey: Survey) -> None:
    for convention in (tasmota, shelly, entities, zwave):
        survey.found += convention.read(traffic)
    lorawan.read(traffic, survey)
