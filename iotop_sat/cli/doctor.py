"""`iosat doctor`: list what iosat can see on this host as this user, and how to get the rest."""

from __future__ import annotations

import json
import os
import shutil
import textwrap
from argparse import Namespace

from iotop_sat.base.units import printable
from iotop_sat.collect.coverage import Check
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.output.as_json import SCHEMA
from iotop_sat.sources.live.checkup import all_checks

_STATUS_WORDS = {True: "ok", False: "MISSING", None: "n/a"}


def _text(checks: list[Check]) -> str:
    titles = [printable(" ".join(filter(None, (check.source, check.subject)))) for check in checks]
    width, lines = shutil.get_terminal_size().columns - 1, []
    for title, check in zip(titles, checks):
        lead = f"{_STATUS_WORDS[check.is_available]:<8} {title:<{max(map(len, titles))}}  "
        lines += textwrap.wrap(
            printable(check.detail),
            max(width, len(lead) + 30),
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def run(options: Namespace) -> int:
    checks = all_checks(Topology.taken(Roots.from_environment()), options.drive_health)
    kernel, unseen = os.uname().release, sorted({check.source for check in checks if check.is_available is False})
    if options.json:
        rows = [
            {"source": each.source, "subject": each.subject, "available": each.is_available, "detail": each.detail}
            for each in checks
        ]
        print(json.dumps({"schema": SCHEMA, "kernel": kernel, "unseen": unseen, "checks": rows}))
    else:
        print(f"What iosat can see on Linux {kernel}, {'without' if os.geteuid() else 'as'} root:\n\n{_text(checks)}")
    return 0
