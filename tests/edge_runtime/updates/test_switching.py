"""A switch always ends with an answer: the updater waits for it, and takes no other release meanwhile."""

import select
from unittest.mock import Mock

import pytest

from edge_runtime.agent.agent import Agent
from edge_runtime.agent.config import load_config
from tests.support.releases import version

A, B = version(0), version(1)


@pytest.fixture
def agent(tmp_path):
    yield (agent := Agent(load_config(None, state=tmp_path), A))
    agent._close()


def outcomes(agent):
    told = []
    agent.parts.switcher.switch(B, lambda: told.append("done"), told.append)
    agent.parts.worker.wait()
    assert select.select([agent.parts.mailbox], [], [], 0)[0]
    for call in agent.parts.mailbox.take():
        agent._guarded(call)
    return told


def test_a_bundle_whose_sensors_cannot_be_listened_for_leaves_the_old_one_running(agent):
    agent.parts.intake.listen_for = Mock(side_effect=(error := ValueError("no")))
    assert (outcomes(agent), agent.parts.running.engine.bundle.digest) == ([error], A.digest)


def test_an_error_once_the_new_engine_is_live_counts_against_it(agent):
    agent.parts.brokers.resubscribe = Mock(side_effect=ValueError("no"))
    assert (outcomes(agent), agent.parts.running.engine.bundle.digest, agent.parts.failures.count["engine"]) == (
        ["done"],
        B.digest,
        1,
    )
