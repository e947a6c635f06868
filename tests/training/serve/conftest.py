import pytest

from tests.support.browser import browser, visit  # noqa: F401
from tests.support.webhook import Webhook

pytest.importorskip("apprise")
pytest.importorskip("starlette")


@pytest.fixture
def webhook():
    with Webhook() as started:
        yield started
