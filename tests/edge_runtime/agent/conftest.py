import pytest

from edge_runtime.data.sensors import Sensor
from tests.support.gateway import SimulatedGateway
from tests.support.sites import recording_bundle, saved


@pytest.fixture
def plain(tmp_path):
    return saved(recording_bundle(Sensor(name="door", kind="state"), Sensor(name="t")), tmp_path / "site.kith")


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    yield (simulated := SimulatedGateway(tmp_path, monkeypatch))
    simulated.kill()
