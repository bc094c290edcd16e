"""`iosat record [INTERVAL]`: the flight recorder."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console
from iotop_sat.data.history import FileBegan
from iotop_sat.storage.flight.location import folder_to_write
from iotop_sat.storage.flight.outbox import Outbox
from iotop_sat.storage.flight.store import Limits


def _record(options: Namespace, folder: str, limits: Limits, outbox: Outbox) -> None:
    """Record until interrupted. The imports are here so that the writer, forked before them, stays small."""
    from iotop_sat.cli import export
    from iotop_sat.cli.monitor import live_source
    from iotop_sat.output.flight_recorder import FlightRecorder
    from iotop_sat.sources.live.earlier import boot_id

    source = live_source(options, options.interval_s)
    source.notices.extend(outbox.notices)
    outbox.notices = source.notices
    began = FileBegan(run=os.urandom(6).hex(), boot=boot_id(source.topology.roots))
    recorder = FlightRecorder(began, limits, outbox, source.checkpoint)
    with contextlib.closing(recorder), contextlib.closing(source):
        exporter = export.Exporter(source, options.listen) if options.listen else None
        source.attach_recorder(folder, recorder.add, lambda: outbox.writer_pid)
        source.deliver = exporter.add if exporter else lambda snapshot: None
        try:
            if not options.no_trace:
                source.start_trace(is_user_request=options.trace)
        except IosatError as error:
            source.notify_user(f"not tracing, so culprits are estimated: {error}")
        kept = f"{units.duration(limits.keep_s)}, in at most {units.size(limits.max_bytes)}"
        with contextlib.suppress(OSError):
            console.print_status(f"Recording in {folder}. It keeps {kept}.")
        source.on_imports_done()
        source.start()
        export.serve_forever(source, exporter)


def run(options: Namespace) -> int:
    folder, limits = os.path.abspath(options.dir or folder_to_write()), Limits(options.keep, options.max_size)
    outbox = Outbox(folder, limits)
    try:
        with contextlib.suppress(console.Interrupted):
            _record(options, folder, limits, outbox)
    finally:
        is_complete = outbox.close()
    if not is_complete:
        raise IosatError(f"the last samples could not be written to {folder}; its disk is full, failing or stalled")
    return 0
