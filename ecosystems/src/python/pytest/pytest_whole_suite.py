"""Keeps the checks that speak of the whole suite from failing for the tests that are left out."""

from __future__ import annotations

import sys
from typing import Any

import pytest
from _rtrace import selection


class _Notice:
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(selection.NOT_CHECKED)


def spare(config: pytest.Config, left_out: list[pytest.Item]) -> None:
    """xdist's controller knows only that some were left out, and gives none."""
    _spare_coverage(config)
    _spare_snapshots(config, left_out)


def _spare_coverage(config: pytest.Config) -> None:
    # By now this has the threshold from coverage's own settings too.
    options: Any = getattr(config.pluginmanager.getplugin("_cov"), "options", None)
    if getattr(options, "cov_fail_under", None):
        options.cov_fail_under = 0
        config.pluginmanager.register(_Notice(), "rtrace-notice")


def _spare_snapshots(config: pytest.Config, left_out: list[pytest.Item]) -> None:
    """syrupy keeps the snapshots of a skipped test, and still finds those of a deleted one."""
    session = getattr(config, "_syrupy", None)
    report: Any = getattr(sys.modules.get("syrupy.report"), "SnapshotReport", None)
    plain = getattr(report, "_skipped_items_match_name", None)
    if session is None or report is None:
        return
    if plain is None:
        report.unused = property(lambda self: type(self.used)())
        return
    session.select_items(left_out)
    for item in left_out:
        session.ran_item(item.nodeid, "skipped")

    def is_kept(self: object, snapshot_location: str, snapshot_name: str) -> bool:
        # A snapshot that is not named for a test could be any test's.
        is_named = snapshot_name.lower().startswith("test")
        return not is_named or bool(plain(self, snapshot_location, snapshot_name))

    report._skipped_items_match_name = is_kept
