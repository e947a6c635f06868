import pytest

from tests.training.history.reading import Reader


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
