"""A failure here means that Textual has changed something private: fix iotop_sat/ui/textual_private.py."""

import ast
from pathlib import Path

from textual.app import App
from textual.binding import Binding
from textual.drivers.headless_driver import HeadlessDriver
from textual.widget import Widget

import iotop_sat.ui
from iotop_sat.ui.textual_private import key_name


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def test_characters_still_have_the_names_that_bindings_give_them():
    for key in "?/+<a":
        (binding,) = Binding.make_bindings([Binding(key, "none")])
        assert key_name(key) == binding.key, "textual.keys._character_to_key no longer names keys for bindings"


async def test_no_other_file_uses_a_private_name_or_overrides_one_by_accident():
    async with App().run_test() as pilot:
        textual_names = {name for each in (pilot.app, Widget(), HeadlessDriver(pilot.app)) for name in dir(each)}
    found = []
    for path in Path(iotop_sat.ui.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        imported += [f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
        from_textual = [name for name in imported if name.startswith("textual")]
        if path.name == "textual_private.py" or not from_textual:
            continue
        names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        names |= {node.name for node in nodes if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}
        found += [f"{path.name}: {name}" for name in names & textual_names if is_private(name)]
        found += [f"{path.name}: {name}" for name in from_textual if any(map(is_private, name.split(".")))]
    assert found == []
