"""The manual's commands and links work, and its generated parts are current. `python -m scripts.manual` makes them."""

import re
import shlex
from pathlib import Path

import pytest

from iotop_sat import __version__, policy
from iotop_sat.cli import parser
from scripts.doc_tables import generated_pages

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def flags_of(command):
    for action in command._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--") and flag != "--help")
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from flags_of(inner)


@pytest.mark.parametrize("name", ["iosat.1", "iosat.bash", "_iosat"])
def test_every_flag_is_in_the_man_page_and_the_completions(name):
    text = (ROOT / "packaging" / name).read_text().replace("\\-", "-")
    assert [flag for flag in flags_of(parser.full_parser()) if flag not in text] == []


def test_the_changelog_and_the_man_page_are_of_this_release():
    assert re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[0] == __version__
    assert f'"iosat {__version__}"' in (ROOT / "packaging/iosat.1").read_text()


def test_the_generated_tables_are_current():
    assert [path.name for path, text in generated_pages().items() if text != path.read_text("utf-8")] == []


def test_every_threshold_is_listed_with_a_reason():
    page = (ROOT / "docs/internals/thresholds.md").read_text("utf-8")
    listed = set(re.findall(r"^\| `(\w+)` \| `.*` \| \w.* \|$", page, re.MULTILINE))
    defined = set(re.findall(r"^([A-Z_]+) = ", Path(policy.__file__).read_text("utf-8"), re.MULTILINE))
    assert {name for name in defined - listed if not isinstance(getattr(policy, name), policy.DeviceClass)} == {
        "CLASSES"
    }


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def commands_in(page):
    """Return each `iosat ...` command in a shell block or in backticks. Leave out synopses, such as `[FILE]`."""
    text = page.read_text("utf-8")
    lines = [line for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()]
    lines += re.findall(r"`(iosat [^`\n]+)`", text)
    lines = [line for line in lines if not re.search(r"\b(systemctl|podman|kubectl)\b", line)]
    commands = (re.search(r"(?:^|\s)iosat(?![.\w-])([^#>|&]*)", line.replace("\\|", "|")) for line in lines)
    return [each[1] for each in commands if each and not re.search(r"\[|\b[A-Z]{4,}\b", each[1])]


def test_the_manuals_commands_parse():
    commands = {tuple(shlex.split(command)) for page in PAGES for command in commands_in(page)}
    # A command's name alone, as in "`iosat report` needs an extra", is no example.
    commands -= {(name,) for name in parser.COMMANDS} | {("--help",)}
    assert len(commands) > 20
    for arguments in commands:
        assert parser.parse(list(arguments)).command
