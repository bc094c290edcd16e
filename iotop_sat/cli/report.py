"""`iosat report FILE ... -o OUT.html`: write an HTML page about recordings, logs and benchmark results."""

from __future__ import annotations

import itertools
import os
from argparse import Namespace

from iotop_sat.base.errors import IosatError
from iotop_sat.bench.suites.result_file import RECORDING_FILE, read_result
from iotop_sat.cli import console, extras
from iotop_sat.cli.replay import file_input, folder_input, reader_for, scope_for, snapshots_of
from iotop_sat.output.report.digest import Digest
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.sources.logs.targets import UnmatchedTargets
from iotop_sat.storage.flight.catalog import has_history
from iotop_sat.storage.folder import replace_file
from iotop_sat.storage.ownership import home_of, non_root_owner_of


def _digest(replayed: Input, name: str, options: Namespace, progress: console.Progress) -> tuple[Digest, list[str]]:
    """Read one input. Return its digest, and any warnings about skipped input."""
    digest, unmatched = None, UnmatchedTargets(() if replayed.applies_targets else options.targets)
    for snapshot in snapshots_of(replayed, progress):
        digest = digest or Digest(name, scope_for(replayed, options, snapshot))
        digest.add(snapshot)
        unmatched.remove_matched(snapshot.metadata)
    if unmatched.targets:
        raise IosatError(unmatched.remarks(name)[0])
    assert digest is not None
    return digest, replayed.reader.remarks()


def _redirect_root_caches() -> None:
    """When running as root, keep matplotlib's and fontconfig's caches out of other users' directories.

    Under sudo, a root-owned ~/.cache or ~/.config would stop the user's own programs from writing there.
    """
    for name, default in (("XDG_CACHE_HOME", ".cache"), ("XDG_CONFIG_HOME", ".config")):
        places = (os.environ.get(name) or "~", os.environ.get(name) or f"~/{default}")
        if any(non_root_owner_of(os.path.realpath(os.path.expanduser(place))) for place in places):
            os.environ[name] = os.path.join(home_of(0) or "/root", default)
    if os.environ.get("MPLCONFIGDIR") and non_root_owner_of(os.path.realpath(os.environ["MPLCONFIGDIR"])):
        del os.environ["MPLCONFIGDIR"]


def run(options: Namespace) -> int:
    extras.require_packages("matplotlib", "jinja2")
    extras.check_replaceable(options.output, (b"<",), "an HTML page")
    _redirect_root_caches()
    suites, digests = [], []
    with console.Progress() as progress:
        for path in options.files:
            name = os.path.normpath(path)
            if has_history(path):
                digests.append(_digest(folder_input(path, options), name, options, progress))
                continue
            if not os.path.isdir(path):
                replayed = file_input(open_input(path), reader_for(path, options, options.host), options)
                digests.append(_digest(replayed, replayed.reader.name if path == "-" else name, options, progress))
                continue
            suites.append((name, read_result(path)))
            try:
                recording = os.path.join(path, RECORDING_FILE)
                replayed = file_input(open_input(recording), LogReader(recording), options)
                digests.append(_digest(replayed, f"The disks during {name}", options, progress))
            except IosatError as error:  # the suite's results can be reported without its recording
                console.print_status(f"iosat: {error}")

        progress.update("drawing")
        from iotop_sat.output.report import page

        sections = itertools.chain(page.suite_sections(suites), *(page.digest_sections(*each) for each in digests))
        html = page.render_page(sections, lambda heading: progress.update(f"drawing {heading}"))
    replace_file(options.output, html.encode(errors="replace"), new_mode=0o640)  # as private as a recording
    for _, remarks in digests:
        for remark in remarks:
            console.print_status(f"iosat: {remark}")
    console.print_status(f"Wrote {options.output}")
    return 0
