"""`iosat export`."""

from __future__ import annotations

import contextlib
import queue
import time
from argparse import Namespace
from collections.abc import Callable

from iotop_sat.base import isolation
from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console, extras
from iotop_sat.cli.monitor import live_source, try_to_trace
from iotop_sat.output.stream import warn
from iotop_sat.storage.atomic import write_atomically

TEXTFILE_PERIOD_S = 5.0


class _Textfile:
    """Each write is a child's, and there is never more than one: the file's disk may be the sick one."""

    def __init__(self, path: str, metrics: Callable[[], bytes]) -> None:
        self._path = isolation.call(
            lambda: extras.replaceable_path(path, (b"# help iosat_",), "iosat's metrics"), 5, path
        )
        self._metrics = metrics
        self._writer: isolation.Child | None = None
        self._due_s = 0.0

    def refresh(self) -> None:
        if time.monotonic() < self._due_s or not self._is_free():
            return
        self._due_s, content = time.monotonic() + TEXTFILE_PERIOD_S - 0.5, self._metrics()
        self._writer = isolation.Child(lambda _: write_atomically(self._path, content))

    def _is_free(self) -> bool:
        if self._writer is None:
            return True
        try:
            self._writer.receive(0)
        except TimeoutError:
            return False
        except IosatError as error:
            warn(f"cannot write {self._path}: {error}")
        except EOFError:
            pass
        self._writer.close()
        return True


def run(options: Namespace) -> int:
    extras.require("export", "prometheus_client")
    from prometheus_client import CollectorRegistry, generate_latest, start_http_server

    from iotop_sat.output.prometheus import SnapshotCollector

    with contextlib.closing(live_source(options.targets, 1.0)) as source, contextlib.suppress(console.Interrupted):
        registry, collector = CollectorRegistry(), SnapshotCollector(source.scope)
        registry.register(collector)
        textfile = _Textfile(options.textfile, lambda: generate_latest(registry)) if options.textfile else None
        if textfile is None:
            host, port = options.listen
            try:
                started = start_http_server(port, host, registry)  # before 0.20, as in Debian 12, it gives None
            except (OSError, UnicodeError) as error:
                raise IosatError(f"cannot listen on {host}:{port}: {error}; choose another with --listen") from None
            console.mention(f"Serving metrics on {host} port {started[0].server_port if started else port}")
        if options.trace:
            try_to_trace(source)
        changes: queue.SimpleQueue[None] = queue.SimpleQueue()
        source.scans_processes = False
        source.deliver, source.on_change = collector.add, lambda: changes.put(None)
        source.start()
        while not source.failure:
            changes.get()
            while source.notices:
                warn(source.notices.popleft())
            if textfile and collector.has_sample:
                textfile.refresh()
        raise source.failure
    return 0
