"""A pytest plugin: `--fast` leaves out the tests that train a model, or that start a broker, an agent or a browser."""

_SLOW_FIXTURES = {"live", "home", "browser"}
_SLOW_FOLDERS = (
    "tests/end_to_end",
    "tests/training/console",
    "tests/training/demo",
    "tests/training/fleet",
    "tests/training/models",
    "tests/training/retrain",
    "tests/training/tasks",
)


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="Run only the tests that need no training and no broker.")


def pytest_ignore_collect(collection_path, config):
    is_slow = any(collection_path == config.rootpath / folder for folder in _SLOW_FOLDERS)
    return True if is_slow and config.getoption("--fast") else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--fast"):
        config.hook.pytest_deselected(items=[item for item in items if _SLOW_FIXTURES & set(item.fixturenames)])
        items[:] = [item for item in items if _SLOW_FIXTURES.isdisjoint(item.fixturenames)]
