"""What an NFS mount's reads and writes cannot show: a server that is silent, or slow to answer about names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.collect.collectors import nfs_calls
from iotop_sat.data.health import NfsCalls
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.conditions.latency import SLOW
from iotop_sat.judge.conditions.stall import STALLED
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.stalls import STALLED_AFTER_S
from iotop_sat.judge.states import State
from iotop_sat.judge.waits.debouncer import Debouncer
from iotop_sat.judge.waits.harm import STILL_HELD_UP_QUEUE
from iotop_sat.measure.device_class import UNKNOWN
from iotop_sat.measure.instants import Instant, Period

# Calls that only look are answered from memory, and those that change something wait for a disk. So it takes a lot.
SLOWER_MULTIPLE = 10
SLOWER_FROM_MS = UNKNOWN.believable_ms
USUAL_AFTER_CALLS = 50


class Silence(NamedTuple):
    server: str
    unanswered: int


class NameCalls(NamedTuple):
    await_ms: float
    reference_ms: float | None


class _Names:
    """Owns what one mount's calls about names and attributes usually take."""

    def __init__(self, period: Period) -> None:
        self.debouncer = Debouncer(period.began)
        self.evidence: NameCalls | None = None
        self.is_bad_now = False
        self._calls = self._calls_ms = 0

    def step(self, calls: NfsCalls | None, period: Period) -> None:
        self.is_bad_now = False
        if calls is None or not calls.calls:
            self.debouncer.idle(period)
            return
        await_ms, waiting = calls.calls_ms / calls.calls, calls.calls_ms / (1000 * period.elapsed_s)
        usual_ms = self._calls_ms / self._calls if self._calls >= USUAL_AFTER_CALLS else None
        is_slower = usual_ms is not None and await_ms >= max(SLOWER_FROM_MS, SLOWER_MULTIPLE * usual_ms)
        self.is_bad_now = (is_slower or await_ms >= UNKNOWN.sick_ms) and waiting >= STILL_HELD_UP_QUEUE
        self.debouncer.vote(State.SLOW if self.is_bad_now else State.OK, period, calls.calls, waiting)
        if self.is_bad_now:
            self.evidence = NameCalls(await_ms, usual_ms if is_slower else None)
        elif await_ms < SLOWER_FROM_MS:
            self._calls, self._calls_ms = self._calls + calls.calls, self._calls_ms + calls.calls_ms


def _silent_servers(record: tuple[NfsCalls, ...], seen: Observation) -> Iterator[Problem]:
    """One problem for all the mounts of a server."""
    silent = [each for each in record if each.unanswered and each.silent_s >= STALLED_AFTER_S]
    for server in dict.fromkeys(each.server for each in silent):
        first, *others = sorted((each for each in silent if each.server == server), key=lambda each: each.device)
        now, silent_s = seen.period.ended, max(first.silent_s, seen.period.elapsed_s)
        since = Instant(max(0.0, now.clock_s - silent_s), None if now.wall_s is None else now.wall_s - silent_s)
        felt_on = tuple(each.device for each in others)
        yield Problem(STALLED, Silence(server, first.unanswered), since, first.device, cause="device", felt_on=felt_on)


class Nfs:
    def __init__(self) -> None:
        self._names: dict[str, _Names] = {}

    def find(self, seen: Observation) -> Iterator[Problem]:
        record = nfs_calls.COLLECTOR.record_in(seen.records) or ()
        stalls = list(_silent_servers(record, seen))
        yield from stalls
        by_device = {each.device: each for each in record}
        known = {name: _Names(seen.period) for name in by_device} | self._names
        self._names = {name: names for name, names in known.items() if name in seen.readings}
        for name, names in self._names.items():
            names.step(by_device.get(name), seen.period)
            is_told = seen.readings[name].state.is_alarm or any(name in stall.devices for stall in stalls)
            if names.evidence and names.debouncer.state.is_alarm and not is_told:
                yield Problem(
                    SLOW,
                    names.evidence,
                    names.debouncer.onset,
                    name,
                    basis="limits" if names.evidence.reference_ms is None else "earlier",
                    cause="device",
                    easing=not names.is_bad_now,
                )


CONDITION = Nfs
