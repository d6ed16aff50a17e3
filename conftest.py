from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[1] / "shared"
NO_REAL_DATA = "needs the real data in ../shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and predictions, which lies beside the checkout and is no part of it."""
    if not SHARED.is_dir():
        pytest.skip(NO_REAL_DATA)
    return SHARED


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail what skips, but for want of ../shared")


def failed_if_skipped(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if SHARED.is_dir() or NO_REAL_DATA not in reason:
            report.outcome, report.longrepr = "failed", f"Nothing may skip here. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_skipped((yield), collector.config)
