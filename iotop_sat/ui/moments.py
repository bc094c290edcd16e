"""Opens a moment of the recorder's history in place of what the screen is showing."""

from __future__ import annotations

from iotop_sat.base.errors import IosatError
from iotop_sat.sources.source import Source
from iotop_sat.ui.host import Host
from iotop_sat.ui.view import View


class Moments:
    """Reads the history in the background. The controller takes the result from `opened` before its next frame."""

    def __init__(self, source: Source, view: View, host: Host) -> None:
        self.opened: tuple[Source, str | None] | None = None  # with the device to select
        self._source, self._view, self._host = source, view, host
        self._is_opening = False

    def open(self, wall_s: float, device: str | None = None) -> None:
        source, scope, open_moment = self._source, self._view.scope, self._source.open_moment
        if open_moment is None or self._is_opening:
            return

        def read() -> None:
            try:
                opened = open_moment(wall_s, scope)
                opened.start()
                opened.wait_for_first()
                self.opened = opened, device
            except IosatError as error:
                source.notices.append(f"That moment cannot be shown: {error}.")
            self._is_opening = False

        self._is_opening, self._view.notice = True, "Reading the history…"
        try:
            self._host.in_background(read)
        except IosatError as error:
            self._is_opening, self._view.notice = False, f"That moment cannot be shown: {error}."
