"""Shows short-lived notices from the source, such as the result of a baseline capture."""

from __future__ import annotations

import time

from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.render.capture import describe_refusal
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.words.latency import SUBJECTS
from iotop_sat.sources.source import Source
from iotop_sat.ui.proposals import Proposals
from iotop_sat.ui.view import Proposal, View

NOTICE_S = 12.0  # long enough to read two lines; any key clears it sooner


class Notices:
    """Sets and expires the view's notice, and reports each finished capture once. It is updated before every frame."""

    def __init__(self, source: Source, view: View, proposals: Proposals) -> None:
        self._source, self._view, self._proposals = source, view, proposals
        self._shown, self._shown_since_s = "", 0.0
        self._reported_capture: CaptureStatus | None = None

    def update(self) -> None:
        source = self._source
        while source.notices:
            self._view.notice = source.notices.popleft()
        latest = source.history.latest
        # A source that cannot run loads is a replay. Its captures happened in the past, so they are not announced.
        capture = latest.capture if latest and source.loads else None
        if capture and capture.done and capture is not self._reported_capture:
            self._reported_capture = capture
            self._report(capture)
        self._expire()

    def _expire(self) -> None:
        if self._view.notice != self._shown:
            self._shown, self._shown_since_s = self._view.notice, time.monotonic()
        elif time.monotonic() - self._shown_since_s > NOTICE_S:
            self._view.notice = ""

    def _report(self, capture: CaptureStatus) -> None:
        view, outcome = self._view, _outcome(capture)
        would_interrupt = view.typing or view.proposal or view.dialog
        if capture.has_too_few_requests and self._source.can_load_for_baseline and not would_interrupt:
            preface = f"{outcome} iosat can generate the I/O itself:"
            self._proposals.propose(Proposal("baseline", capture.device, preface=preface))
        else:
            view.notice = outcome


def _outcome(capture: CaptureStatus) -> str:
    if capture.refusal:
        return f"There is {describe_refusal(capture)}."
    found = "; ".join(f"{SUBJECTS[each.direction]} {describe_baseline(each, None)}" for each in capture.baselines)
    return f"Baseline of {capture.device}: {found}."
