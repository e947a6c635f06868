"""Who may ask a gateway for what."""

import json
import shutil
from typing import get_args

import pytest

from edge_runtime.agent.config import CommandKind
from edge_runtime.commands.challenges import LIFE_S, Challenges
from edge_runtime.commands.messages import SignedCommand, message_id
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from tests.support.live import Live
from tests.support.releases import Site, version
from training.remote.gateways import Gateways, NoAnswer


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_keys):
    live = Live(tmp_path_factory.mktemp("commands"))
    shutil.copy(first_keys.folder / "trust.json", live.folder / "placed.json")
    try:
        site = Site(live, first_keys)
        site.start(version(0))
        settings = BrokerSettings(url=site.url)
        with Gateways(settings, first_keys) as site.owner, Gateways(settings) as site.stranger:
            yield site
    finally:
        live.close()


def signed(site, kind, arguments, keys=None, gateway="gw"):
    keys, token = keys or site.keys, site.stranger.command("gw", "challenge")["challenge"]
    nonce = str(len(site.live.listener.messages))
    command = SignedCommand(
        site=keys.trust.keys.site, gateway=gateway, kind=kind, challenge=token, nonce=nonce, arguments=arguments
    )
    return keys.trust.wrap("command", command, keys.release)


def send(site, kind, payload):
    listener, topic = site.live.listener, f"kith/gw/reply/{kind}"
    before = len(listener.heard(topic))
    listener.publish(f"kith/gw/command/{kind}", payload)
    return listener.wait(topic, lambda reply: reply in listener.heard(topic)[before:] and is_for(reply, payload))


def is_for(reply, payload):
    return reply["request"] == message_id(payload)


def applied(site):
    """How many commands the agent has logged, once it has dealt with all sent so far."""
    site.stranger.command("gw", "challenge")
    return site.live.agents[-1].log.count("INFO signed command") + site.live.agents[-1].log.count("INFO open command")


@pytest.mark.parametrize("kind", ["maintenance", "teach", "pull", "approve"])
def test_an_unsigned_command_changes_nothing(site, kind):
    before = applied(site)
    with pytest.raises(KithError, match="unsigned"):
        site.stranger.command("gw", kind, {"seconds": 60})
    assert applied(site) == before
    status = site.wait(lambda status: f" {kind}: unsigned" in status["commands"]["last_refusal"])
    assert status["maintenance_until"] is None


def test_anyone_may_acknowledge_and_snooze_for_a_day_and_only_the_owner_for_longer(site):
    assert site.stranger.command("gw", "ack", {"alert": "all"}) == {"alerts": []}
    assert site.stranger.command("gw", "snooze", {"alert": "all", "seconds": 86400})["until"]
    with pytest.raises(KithError, match="more than 24 hours"):
        site.stranger.command("gw", "snooze", {"alert": "all", "seconds": 86401})
    assert site.owner.command("gw", "snooze", {"alert": "all", "seconds": 86401})["until"]


def test_a_replayed_command_changes_nothing_before_or_after_a_restart(site):
    overheard = signed(site, "maintenance", {"seconds": 3600})
    assert send(site, "maintenance", overheard)["ok"]
    site.owner.command("gw", "maintenance", {"seconds": 0})
    assert "replayed" in send(site, "maintenance", overheard)["error"]
    assert "replayed" in send(site, "maintenance", json.dumps(json.loads(overheard), indent=1).encode())["error"]
    site.live.agents[-1].stop()
    site.live.listener.publish("kith/gw/command/ack", '{"alert": "all"}', retain=True)
    site.live.listener.connection.flush()
    site.start(version(0))
    assert "replayed or late" in send(site, "maintenance", overheard)["error"]
    assert applied(site) == 0  # nor was the retained one
    assert site.wait(lambda status: status["commands"]["refused"] == 1)["maintenance_until"] is None


def test_a_command_is_bound_to_its_gateway_kind_site_and_arguments(site, other_site):
    hour, before = {"seconds": 3600}, applied(site)
    assert "misdirected" in send(site, "maintenance", signed(site, "maintenance", hour, gateway="attic"))["error"]
    assert "misdirected" in send(site, "maintenance", signed(site, "snooze", hour))["error"]
    assert "another site" in send(site, "maintenance", signed(site, "maintenance", hour, other_site))["error"]
    altered = signed(site, "maintenance", hour).replace(b":3600", b":9600")
    assert "altered" in send(site, "maintenance", altered)["error"]
    assert applied(site) == before


def test_nonsense_is_refused_in_words(site):
    nonsense = [b"\xff", b"[]", b'{"a":' * 20_000, b" " * 200_000, b'{"signed": 1}', b'{"alert": 1}', b'{"\\n": 1}']
    for payload in nonsense:
        assert send(site, "ack", payload)["error"].isprintable()
    with pytest.raises(KithError, match="no such command; it has ") as refusal:
        site.owner.command("gw", "reboot")
    assert set(str(refusal.value).partition("it has ")[2].split(", ")) >= set(get_args(CommandKind))
    assert site.wait(lambda status: "reboot" in status["commands"]["last_refusal"])["counters"]["errors"] == 0


def test_a_gateway_that_is_not_there(site):
    with pytest.raises(NoAnswer, match="kith status"):
        site.owner.command("attic", "ack", {"alert": "all"}, seconds=0.1)


def test_a_command_held_back_by_the_broker_expires_and_asking_for_challenges_costs_no_memory():
    challenges = Challenges()
    tokens = [challenges.issue(now / 10) for now in range(round(10 * LIFE_S))]
    assert len(set(tokens)) == 2
    challenges.spend(tokens[0], "soon", LIFE_S - 1)
    with pytest.raises(KithError, match="late"):
        challenges.spend(tokens[0], "late", LIFE_S)
