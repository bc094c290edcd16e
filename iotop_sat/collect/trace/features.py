"""Decides which BPF programs are attached, and when. If one feature fails, the others keep working."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.trace.probes import Probes


class Feature(NamedTuple):
    """A group of BPF programs that together provide one kind of data."""

    gives: str  # completes the message "the trace cannot show ..."
    programs: tuple[str, ...]  # in attach order: a program that ends a timing comes before the one that starts it
    filesystem: str | None = None  # its tracepoints are in this filesystem's module, which may not be loaded


REQUEST_LATENCY = Feature("latency", ("request_completed",))
ALWAYS_ON = (
    Feature("which process makes each request", ("bio_queued",)),
    Feature("which process makes requests that are split", ("bio_split",)),
    Feature("which process made buffered writes", ("page_dirtied",)),
    Feature("latency on dm and md", ("bio_completed",)),
    Feature("fsync times on ext4", ("ext4_sync_ended", "ext4_sync_began"), "ext4"),
    Feature("fsync times on btrfs", ("btrfs_sync_ended", "btrfs_sync_began"), "btrfs"),
    Feature("fsync times on XFS", ("xfs_sync_seen",), "xfs"),
    Feature("fsync times on older btrfs", ("btrfs_sync_seen",), "btrfs"),
    Feature("fsync times on f2fs", ("f2fs_sync_seen",), "f2fs"),
)
# These add overhead to every system call or every request, so they are attached only while needed.
SYNC_CALLS = Feature("fsync times on XFS and some other filesystems", ("call_ended", "call_began"))
ISSUE_TIMES = Feature("time in the scheduler", ("request_issued",))

FsyncTiming = Literal["always", "on-demand"]

DETACH_AFTER_S = 30  # how long they stay attached after the last need, so that they do not toggle with each burst
RETRY_S = 10  # the time between attempts to attach features whose kernel module was not loaded


class Features:
    """Attaches and detaches features. Raises IosatError if even request latency cannot be traced."""

    def __init__(self, probes: Probes) -> None:
        self.failures: list[str] = []  # messages for the user; the caller clears the list when it takes them
        self._probes = probes
        self._unattached = list(ALWAYS_ON)
        self._broken: set[Feature] = set()
        self._last_needed_s: dict[Feature, float] = {}
        self._retried_s = -math.inf
        if not all(map(probes.attach, REQUEST_LATENCY.programs)):
            raise IosatError("this kernel has no block tracepoints")

    def attach_missing(self, now_s: float) -> None:
        """Try to attach the always-on features that are not attached yet, at most once every RETRY_S."""
        if now_s - self._retried_s >= RETRY_S:
            self._retried_s = now_s
            self._unattached = [feature for feature in self._unattached if not self._attach(feature)]

    def demand(self, feature: Feature, is_needed: bool, now_s: float) -> None:
        """Attach an on-demand feature while it is needed, and detach it DETACH_AFTER_S after it was last needed."""
        if is_needed:
            self._last_needed_s[feature] = now_s
            self._attach(feature)
        elif now_s - self._last_needed_s.get(feature, math.inf) > DETACH_AFTER_S:
            del self._last_needed_s[feature]
            self._detach(feature)

    def is_on(self, feature: Feature) -> bool:
        return feature in self._last_needed_s

    @property
    def is_incomplete(self) -> bool:
        return bool(self._broken)

    def fsync_timing(self, filesystem: str) -> FsyncTiming | None:
        """Return when fsyncs on this type of filesystem are timed, or None if they never are."""
        attached = [each for each in ALWAYS_ON if each.filesystem == filesystem and each not in self._unattached]
        if any(len(each.programs) > 1 for each in attached):  # both ends of the call have a tracepoint
            return "always"
        return "on-demand" if attached and SYNC_CALLS not in self._broken else None

    def _attach(self, feature: Feature) -> bool:
        """Attach all of a feature's programs, and return whether that worked.

        A failure is reported once and not retried, unless the feature only lacks a kernel module that may be loaded
        later.
        """
        if feature in self._broken:
            return False
        try:
            if all(map(self._probes.attach, feature.programs)):
                return True
            if feature.filesystem:
                return False
            reason = "this kernel lacks its tracepoint"
        except IosatError as error:
            reason = str(error)
        self._detach(feature)
        self._broken.add(feature)
        self.failures.append(f"the trace cannot show {feature.gives}: {reason}")
        return False

    def _detach(self, feature: Feature) -> None:
        for program in reversed(feature.programs):
            self._probes.detach(program)
        # Forget the calls in progress. Otherwise the end of a much later call would be matched with an old start.
        if feature is SYNC_CALLS:
            self._probes.empty("syncs")
