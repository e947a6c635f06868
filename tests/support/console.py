"""Reading and dragging over the console's charts, and a console on a gateway with no model."""

import re
from contextlib import contextmanager

import numpy as np

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import MINUTE
from tests.support.sites import recording_bundle, saved
from training.console.server import serving
from training.demo.home import FIRST_MONDAY


def drag(page, start, end):
    """From one instant to another, with the mouse."""
    first, last = place_of(page, start), place_of(page, end)
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=4)
    page.mouse.up()


def place_of(page, instant):
    area = page.locator(".area[data-range]")
    area.scroll_into_view_if_needed()
    box, (low, high) = area.bounding_box(), shown_range(page)
    return box["x"] + box["width"] * (instant / 1000 - low) / (high - low), box["y"] + box["height"] / 2


def shown_range(page):
    return [float(each) for each in page.locator(".area").get_attribute("data-range").split(",")]


def line_of(page, name):
    """Its milliseconds and values, as one would read them off the chart's axes."""
    outline, ticks = page.locator(f"path.line.{name}").evaluate(
        """path => [path.getAttribute("d"), [...document.querySelectorAll(".yticks span")]
            .map(tick => [parseFloat(tick.style.top), parseFloat(tick.textContent)])]"""
    )
    left, top = np.array(re.findall(r"[ML](\S+) ([-\d.]+)", outline), float).T
    low, high = shown_range(page)
    return low + left / 100 * (high - low), np.polyval(np.polyfit(*np.transpose(ticks), 1), top)


@contextmanager
def recording_site(live, keys, *sensors):
    bundle = saved(recording_bundle(*sensors, step=60), live.folder / "site.kith")
    live.agent(bundle, "--set", "clock=data", "--trust", keys.folder / "trust.json")
    with serving(BrokerSettings(url=live.broker.url), keys) as address:
        yield address


def report(live, minutes, **readings):
    """Each sensor's reading, once in each of these minutes."""
    for minute in minutes:
        for name, value in readings.items():
            live.listener.send(name, value, FIRST_MONDAY + minute * MINUTE)
