"""Fixtures: the keys of two sites. Making them is slow on purpose, so each is made once."""

import shutil

import pytest

from export.keys import Keys
from tests.support.releases import PASSPHRASE


@pytest.fixture(scope="session")
def first_keys(tmp_path_factory):
    return Keys.create(tmp_path_factory.mktemp("keys") / "keys", PASSPHRASE)


@pytest.fixture(scope="session")
def other_site(tmp_path_factory):
    return Keys.create(tmp_path_factory.mktemp("other") / "keys", PASSPHRASE)


@pytest.fixture
def keys(first_keys, tmp_path, monkeypatch):
    """A copy that the test may rotate. `placed.json` stays as the gateway got it."""
    monkeypatch.setenv("KITH_PASSPHRASE", PASSPHRASE)
    folder = shutil.copytree(first_keys.folder, tmp_path / "keys")
    shutil.copy(folder / "trust.json", tmp_path / "placed.json")
    return Keys(folder, first_keys.trust, first_keys.release, first_keys.encryption)
