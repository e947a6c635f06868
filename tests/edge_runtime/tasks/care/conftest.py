import pytest

from edge_runtime.times import DAY
from tests.support.resident import START, care_bundle, lived


@pytest.fixture(scope="package")
def bundle():
    """Trained on the ten days before START."""
    return care_bundle(lived(days=10, start=START - 10 * DAY)[0])


@pytest.fixture(scope="package")
def days():
    """Four ordinary days from START: up at about 06:50, out from 08:35 to 12:10, and in bed by 23:00."""
    return lived(days=4, seed=1)[0]
