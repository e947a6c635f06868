import pytest

from export.keys import Keys
from tests.support.browser import browser, visit  # noqa: F401

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    return Keys.create(tmp_path_factory.mktemp("keys") / "keys", "pw")
