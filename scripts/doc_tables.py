"""The tables in the documentation that come from the code. `python -m scripts.manual` writes them."""

import ast
import re
from pathlib import Path

from iotop_sat import policy
from iotop_sat.render.columns import COLUMNS

ROOT = Path(__file__).parents[1]
THRESHOLDS_INTRODUCTION = """# Thresholds

These thresholds decide the verdicts. `python -m scripts.manual` generates this page from
`iotop_sat/policy.py`, so make changes there. [How it decides](../how-it-decides.md) explains the model,
and has the limits for each class of disk.
A few limits that belong to one collector or one estimate are defined beside its code.

A name's suffix is its unit: `_S` seconds, `_MS` milliseconds, `_PCT` percent, `_BYTES` bytes, `_SHARE` a fraction of 1,
`_MULTIPLE` a ratio, and `_DEPTH` a mean queue depth.
"""


def table(titles, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [titles, ["---"] * len(titles), *rows])


def device_keys():
    rows = [(f"`{column.key}`", column.title or "", column.meaning) for column in COLUMNS if column.key]
    return table(("Device key", "Column", "Meaning"), rows)


def disk_classes():
    names = {"spinning": "`hdd`", "unknown": "unknown"}
    rows = [
        (
            names.get(name, f"`{name}`"),
            "{:g} to {:g} ms".format(*each.usual_ms),
            *(f"{ms:g} ms" for ms in (each.healthy_ms, each.saturated_ms, each.slow_ms, each.flush_ms)),
        )
        for name, each in policy.CLASSES.items()
    ]
    titles = (
        "Class",
        "Usual small read",
        "Healthy up to",
        "Too high with a queue",
        "Too high with none",
        "Healthy flush",
    )
    return table(titles, rows)


def thresholds():
    """In policy.py, a comment that stands alone is a heading. A comment directly above a constant is its reason."""
    source = Path(policy.__file__).read_text("utf-8").partition("# Classes of disk")[0]
    _, *sections = re.split(r"\n\n# (.*)\n\n", source)
    page = THRESHOLDS_INTRODUCTION
    for heading, body in zip(sections[::2], sections[1::2]):
        rows = [
            (f"`{name}`", f"`{ast.unparse(ast.parse(value))}`", " ".join(line[2:] for line in comment.splitlines()))
            for comment, name, value in re.findall(r"((?:^# .*\n)*)^([A-Z_]+) = (.*)", body, re.MULTILINE)
        ]
        page += f"\n## {heading}\n\n{table(('Name', 'Value', 'Reason'), rows)}"
    return page


def with_table(path, new):
    """Return the page, with `new` in place of the table that has the same first title."""
    start = re.escape(new[: new.index(" |") + 2])
    return re.sub(rf"^{start}.*\n(?:\|.*\n)*", lambda _: new, path.read_text("utf-8"), flags=re.MULTILINE)


def generated_pages():
    reference, how_it_decides = ROOT / "docs/reference.md", ROOT / "docs/how-it-decides.md"
    return {
        reference: with_table(reference, device_keys()),
        how_it_decides: with_table(how_it_decides, disk_classes()),
        ROOT / "docs/internals/thresholds.md": thresholds(),
    }
