"""`iosat export`: publish Prometheus metrics, over HTTP or in a file for node_exporter's textfile collector."""

from __future__ import annotations

import contextlib
import re
import time
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from iotop_sat.base import isolation, timed_calls
from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.cli import console, extras
from iotop_sat.cli.monitor import live_source, try_to_trace
from iotop_sat.output.stream import warn
from iotop_sat.sources.live.source import LiveSource
from iotop_sat.storage.folder import replace_file

if TYPE_CHECKING:
    from iotop_sat.output.scrapes import App, ScrapeServer

TEXTFILE_PERIOD_S = 5.0


class _Textfile:
    """Rewrites the --textfile metrics file periodically.

    The file may be on a stalled disk, so each write runs in a child process, and only one child exists at a time.
    """

    def __init__(self, path: str, metrics: Callable[[], bytes]) -> None:
        timed_calls.call(lambda: extras.check_replaceable(path, (b"# help iosat_",), "iosat's metrics"), 5, path)
        self._path, self._metrics = path, metrics
        self._last_error = ""
        self._writer: isolation.Child | None = None
        self._due_s = 0.0

    def refresh(self) -> None:
        """Start a write, if one is due and the previous write has finished."""
        if time.monotonic() < self._due_s or not self._reap_writer():
            return
        self._due_s, content = time.monotonic() + TEXTFILE_PERIOD_S - 0.5, self._metrics()
        try:
            self._writer = isolation.Child(lambda _: replace_file(self._path, content), stoppable=False)
        except OutOfResourcesError as error:
            self._warn_once(error)

    def _warn_once(self, error: IosatError) -> None:
        """Print a write error, unless the previous write failed in the same way."""
        # Strip the temporary file's name, which differs for each write.
        before, self._last_error = self._last_error, re.sub(r": '.*", "", str(error))
        if self._last_error != before:
            warn(f"cannot write {self._path}: {self._last_error}")

    def _reap_writer(self) -> bool:
        """Collect the result of the previous write. Return False if that write is still running."""
        if self._writer is None:
            return True
        try:
            self._writer.receive(0)
        except TimeoutError:
            return False
        except IosatError as error:
            self._warn_once(error)
        except EOFError:
            self._last_error = ""
        self._writer.close()
        self._writer = None
        return True


def _listen(address: tuple[str, int], app: App) -> ScrapeServer:
    from iotop_sat.output.scrapes import ScrapeServer  # imported late, because `record` seldom needs it

    host, port = address
    try:
        server = ScrapeServer(host, port, app)
    except (OSError, UnicodeError) as error:
        raise IosatError(f"cannot listen on {host}:{port}: {error}; choose another with --listen") from None
    console.print_status(f"Serving metrics on {host} port {server.port}")
    return server


class Exporter:
    """Publishes the latest snapshot, on `address` or else in `textfile`. Raises IosatError if it cannot."""

    def __init__(self, source: LiveSource, address: tuple[str, int], textfile: str | None = None) -> None:
        extras.require_packages("prometheus_client")
        from prometheus_client import CollectorRegistry, generate_latest, make_wsgi_app

        from iotop_sat.output.prometheus import SnapshotCollector

        registry, self._collector = CollectorRegistry(), SnapshotCollector(source.scope)
        registry.register(self._collector)
        self.add = self._collector.add
        self._textfile = _Textfile(textfile, lambda: generate_latest(registry)) if textfile else None
        self.server = None if textfile else _listen(address, make_wsgi_app(registry))

    def refresh_textfile(self) -> None:
        if self._textfile and self._collector.has_sample:
            self._textfile.refresh()


def serve_forever(source: LiveSource, exporter: Exporter | None) -> NoReturn:
    """Publish the metrics, if any, and print the source's notices, until interrupted.

    Keep this loop out of `run`: in Python 3.13.0, a signal at the end of a loop can escape the `with` block around it.
    """
    server = exporter.server if exporter else None
    if server:
        source.on_change = lambda: None
    while not source.failure:
        if server:
            wait_s = source.run_without_thread()
            server.serve(min(1.0, source.interval_s) if wait_s is None else wait_s)
        else:
            source.wait_for_change()
        while source.notices:
            warn(source.notices.popleft())
        if exporter:
            exporter.refresh_textfile()
    raise source.failure


def run(options: Namespace) -> int:
    with contextlib.closing(live_source(options, 1.0)) as source, contextlib.suppress(console.Interrupted):
        exporter = Exporter(source, options.listen, options.textfile)
        if options.trace:
            try_to_trace(source)
        source.scans_processes, source.deliver = False, exporter.add
        source.on_imports_done()
        source.start()
        serve_forever(source, exporter)
    return 0
