"""Checks that apply to every page in `PAGES`."""

import itertools
import time

import pytest

from iotop_sat.render.text import as_text, fitted, width_of
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.pages import PAGES
from tests.screen import conftest

USUAL_SIZES = list(itertools.product((80, 100, 151, 300), (24, 25, 40, 90)))
TINY_SIZES = list(itertools.product((0, 1, 7, 30, 79, 300), (0, 1, 3, 9, 24)))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.key)


@pytest.fixture(scope="module")
def incident():
    return conftest.incident()


def after(source, *keys):
    controller = Controller(source, lambda text: None)
    controller.lines(80, 24)
    for key in keys:
        controller.press(key)
    return controller


def rows_of(controller, width, height):
    rows = [as_text([fitted(line, width)]) for line in controller.lines(width, height)]
    assert len(rows) == height
    assert all(width_of(row) <= width for row in rows)
    return rows


def assert_has_header_and_footer(rows):
    assert rows[0].startswith(" iosat ")
    assert rows[1].startswith(" SATURATED ")
    assert "sdb" in rows[1]
    assert rows[-1].endswith("? help  q quit")


@each_page
def test_every_page_fits_any_size(incident, page, monkeypatch):
    drawn = []

    def recording_lines(context):
        drawn[:] = page.lines(context)
        return drawn

    controller = after(incident, page.key)
    assert controller.view.page_key == page.key
    monkeypatch.setattr("iotop_sat.ui.pages.PAGES", [page._replace(lines=recording_lines)])
    for width, height in USUAL_SIZES:
        rows = rows_of(controller, width, height)
        assert_has_header_and_footer(rows)
        title_at = next(y for y, row in enumerate(rows) if row.startswith(" devices ") and f" {page.title} " in row)
        body = rows[title_at + 1 : -1]
        page_rows = [as_text([fitted(line, width)]) for line in drawn]
        assert any(page_rows)
        assert body[: len(page_rows)] == page_rows[: len(body)]
        assert (f"of {len(page_rows)}" in rows[title_at]) == (len(page_rows) > len(body))
    for width, height in TINY_SIZES:
        rows_of(controller, width, height)


@each_page
def test_every_page_scrolls_to_its_last_line(incident, page):
    whole = rows_of(after(incident, page.key), 80, 500)
    last = [row for row in whole[:-1] if row][-1]
    controller, seen = after(incident, page.key), set()
    for _ in range(30):
        seen.update(rows := rows_of(controller, 80, 12))
        controller.press("pagedown")
    assert last in rows
    tabs_at = next(y for y, row in enumerate(whole) if row.startswith(" devices "))
    assert page.key != "?" or seen.issuperset(filter(None, whole[tabs_at + 1 : -1]))


def test_the_overview_fits_any_size_with_any_panel_or_prompt_open():
    controller = after(conftest.incident())
    prompt_footers = {"f": "Esc cancel  q quit", "/": "Esc cancel"}
    for key in ("t", "z", "f", "enter", "escape", "a", "/"):
        controller.press(key, time.monotonic())
        controller.source.run(1)
        for width, height in USUAL_SIZES:
            rows = rows_of(controller, width, height)
            assert rows[1].startswith(" SATURATED ")
            assert any("avgqu-sz" in row for row in rows)
            assert any(row.startswith(">sdb") for row in rows)
            assert rows[-1].endswith(prompt_footers.get(key, "? help  q quit"))
        for width, height in TINY_SIZES:
            rows_of(controller, width, height)


@each_page
def test_processes_are_scanned_only_for_a_page_that_needs_them(demo, page):
    scan_requests = []
    demo.set_focus_hint = lambda device, wants_process_scans: scan_requests.append(wants_process_scans)
    controller = after(demo, page.key)
    controller.lines(80, 24)
    controller.press("escape")
    controller.lines(80, 24)
    assert scan_requests == [False, page.needs_process_scans, False]
