"""A pytest plugin: with `--expect-skip`, any other skip fails the run, so that a missing tool cannot hide tests."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--expect-skip", action="append", metavar="REASON", help="Fail if a test is skipped for any other reason."
    )


def pytest_sessionfinish(session):
    expected = session.config.getoption("--expect-skip")
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if expected is None or reporter is None:
        return
    for report in reporter.stats.get("skipped", ()):
        _, _, reason = report.longrepr
        if reason.removeprefix("Skipped: ") not in expected:
            reporter.write_line(f"\nUNEXPECTED SKIP {report.nodeid}: {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
