"""What holds for every page in the list."""

import itertools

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


def assert_framed(rows):
    assert rows[0].startswith(" iosat ")
    assert rows[1].startswith(" SATURATED ")
    assert "sdb" in rows[1]
    assert rows[-1].endswith("? help  q quit")


@each_page
def test_every_page_fits_any_size(incident, page, monkeypatch):
    drawn = []

    def noting_lines(context):
        drawn[:] = page.lines(context)
        return drawn

    controller = after(incident, page.key)
    assert controller.view.page_key == page.key
    monkeypatch.setattr("iotop_sat.ui.pages.PAGES", [page._replace(lines=noting_lines)])
    for width, height in USUAL_SIZES:
        rows = rows_of(controller, width, height)
        assert_framed(rows)
        title_at = next(y for y, row in enumerate(rows) if row.startswith(" devices ") and f" {page.title} " in row)
        body = rows[title_at + 1 : -1]
        own = [as_text([fitted(line, width)]) for line in drawn]
        assert any(own)
        assert body[: len(own)] == own[: len(body)]
        assert (f"of {len(own)}" in rows[title_at]) == (len(own) > len(body))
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
    assert page.key != "?" or seen.issuperset(filter(None, whole[5:-1]))


def test_the_overview_fits_any_size_whatever_is_open():
    controller = after(conftest.incident())
    for key in ("t", "z", "f", "enter", "escape", "a", "/"):
        controller.press(key)
        controller.source.run(1)
        for width, height in USUAL_SIZES:
            rows = rows_of(controller, width, height)
            assert rows[1].startswith(" SATURATED ")
            assert any("avgqu-sz" in row for row in rows)
            assert any(row.startswith(">sdb") for row in rows)
            assert rows[-1].endswith("Esc cancel" if key == "/" else "? help  q quit")
        for width, height in TINY_SIZES:
            rows_of(controller, width, height)


@each_page
def test_processes_are_scanned_only_for_a_page_that_needs_them(demo, page):
    asked = []
    demo.set_focus_hint = lambda device, wants_process_scans: asked.append(wants_process_scans)
    controller = after(demo, page.key)
    controller.lines(80, 24)
    controller.press("escape")
    controller.lines(80, 24)
    assert asked == [False, page.needs_process_scans, False]
