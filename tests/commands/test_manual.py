"""The generated files are current. Remake them with `python -m scripts.manual`."""

import re
from pathlib import Path

import pytest

from iotop_sat.cli.parser import full_parser
from iotop_sat.render.columns import COLUMNS

ROOT = Path(__file__).parents[2]


def flags_of(parser):
    for action in parser._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--") and flag != "--help")
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from flags_of(inner)


@pytest.mark.parametrize("name", ["iosat.1", "iosat.bash", "_iosat"])
def test_every_flag_is_in_the_man_page_and_the_completions(name):
    text = (ROOT / "packaging" / name).read_text().replace("\\-", "-")
    assert [flag for flag in flags_of(full_parser()) if flag not in text] == []


def test_every_json_key_is_in_the_reference():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [column.key for column in COLUMNS if column.key and f"| `{column.key}` |" not in text] == []


def test_links_between_the_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        links = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
        assert [link for link in links if not (page.parent / link).exists()] == [], page.name
