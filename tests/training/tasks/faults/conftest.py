import pytest

from tests.support.once import folder_of_the_run
from tests.training.tasks.faults.house import House


@pytest.fixture(scope="session")
def house(tmp_path_factory):
    return House(tmp_path_factory.mktemp("faults"), folder_of_the_run(tmp_path_factory))
