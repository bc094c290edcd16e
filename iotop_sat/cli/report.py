"""`iosat report FILE ... -o OUT.html`."""

from __future__ import annotations

import itertools
import os
from argparse import Namespace

from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console, extras
from iotop_sat.cli.replay import snapshots_of
from iotop_sat.output.report.digest import Digest
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.storage.atomic import write_atomically
from iotop_sat.storage.results import RECORDING_FILE, read_result


def _digest(path: str, name: str, keep_first: bool, progress: console.Progress) -> tuple[Digest, list[str]]:
    reader, digest = LogReader(path, keep_first), Digest(name)
    for snapshot in snapshots_of(open_input(path), reader, progress):
        digest.add(snapshot)
    return digest, reader.remarks()


def run(options: Namespace) -> int:
    extras.require("report", "matplotlib", "jinja2")
    output = extras.replaceable_path(options.output, (b"<",), "an HTML page")
    suites, digests = [], []
    with console.Progress() as progress:
        for path in options.files:
            name = os.path.normpath(path)
            if not os.path.isdir(path):
                digests.append(_digest(path, "standard input" if path == "-" else name, options.keep_first, progress))
                continue
            suites.append((name, read_result(path)))
            try:
                recording = os.path.join(path, RECORDING_FILE)
                digests.append(_digest(recording, f"The disks during {name}", False, progress))
            except IosatError as error:  # the suite's own results still stand
                console.mention(f"iosat: {error}")

        progress.update("drawing")
        from iotop_sat.output.report import page

        sections = itertools.chain(page.suite_sections(suites), *(page.digest_sections(*each) for each in digests))
        html = page.render_page(sections, lambda heading: progress.update(f"drawing {heading}"))
    write_atomically(output, html.encode())
    for _, remarks in digests:
        for remark in remarks:
            console.mention(f"iosat: {remark}")
    console.mention(f"Wrote {options.output}")
    return 0
