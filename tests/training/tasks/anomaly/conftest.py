import pytest

from tests.training.tasks.anomaly import rooms
from tests.training.tasks.anomaly.simulated import history_of, plant, trained


@pytest.fixture(scope="package")
def bundle():
    """The simulated plant, trained on 3,000 steps."""
    return trained(history_of(plant(3000)))


@pytest.fixture
def later():
    return plant(1200, seed=1)


@pytest.fixture(scope="package")
def home_bundle():
    """The simulated house of `rooms`."""
    return rooms.train(rooms.house(0))
