import pytest

from tests.training.tasks.forecast.plant import DAYS_TRAINED, STEPS_A_DAY, simulate, trained


@pytest.fixture(scope="session")
def plant():
    return simulate(DAYS_TRAINED + 4)


@pytest.fixture(scope="session")
def bundle(plant):
    return trained(plant[: DAYS_TRAINED * STEPS_A_DAY], horizon="1h", steps=30, weeks=1)
