import pytest

from tests.support.owner import Owner


@pytest.fixture
def owner(tmp_path, monkeypatch):
    """`kith serve` on an empty folder."""
    for name in ("KITH_PASSPHRASE", "KITH_BROKER_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    with Owner(tmp_path / "served") as started:
        yield started
