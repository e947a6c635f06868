"""A pytest plugin for the base install: a test that needs one of the workstation's libraries is skipped, not failed.

Load it with `-p tests.support.base_install`. import-linter makes sure that the gateway itself needs none of them.
"""

import pytest

REASON = "needs the extra `train`"
_LIBRARIES = {"charset_normalizer", "networkx", "onnx", "polars", "scipy", "sklearn", "tomli_w", "torch", "yaml"}


def _skip_if_missing(report, error):
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__  # pytest wraps an error of collection
    if error and error.name in _LIBRARIES:
        report.outcome = "skipped"
        report.longrepr = (report.fspath, 0, REASON)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.failed and report.call.excinfo:
        _skip_if_missing(report, report.call.excinfo.value)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.failed and call.excinfo:
        _skip_if_missing(report, call.excinfo.value)
    return report
