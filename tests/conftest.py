import os
import time

import pytest
from hypothesis import settings

from tests.support.certificates import certificates  # noqa: F401
from tests.support.keys import first_keys, keys, other_site  # noqa: F401
from tests.support.live import Live
from tests.support.once import folder_of_the_run
from tests.support.sites import SimulatedSite

os.environ["TZ"] = "UTC"
time.tzset()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def live(tmp_path):
    parts = Live(tmp_path)
    yield parts
    parts.close()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return SimulatedSite(tmp_path_factory.mktemp("home"), folder_of_the_run(tmp_path_factory))
