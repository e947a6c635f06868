import pytest

from tests.training.tasks.faults.house import House


@pytest.fixture(scope="session")
def house(tmp_path_factory):
    return House(tmp_path_factory.mktemp("faults"))
