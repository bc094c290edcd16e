"""Runs the flight recorder on given samples, in this process and without waiting."""

import os

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import DAY_S, GIB
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.history import FileBegan, LevelsLearned
from iotop_sat.data.targets import Targets
from iotop_sat.judge.engine import Engine
from iotop_sat.measure.instants import Span
from iotop_sat.output.flight_recorder import FlightRecorder
from iotop_sat.sources.analysis import snapshots_in
from iotop_sat.sources.logs.reader import LogReader
from iotop_sat.sources.recorded_history import history_input
from iotop_sat.storage.flight.catalog import Catalog
from iotop_sat.storage.flight.store import Limits, Store

LIMITS = Limits(14 * DAY_S, GIB)


class Recording:
    """One run of the recorder. A device's identity is its name, unless `identities` gives another."""

    def __init__(self, folder, limits=LIMITS, boot="boot", identities=None):
        self.warnings, self.is_blocked = [], False
        self.engine, self._identities = Engine(), identities or {}
        try:
            self._index = Catalog(str(folder)).index
        except IosatError:
            self._index = None
        self.store = Store(str(folder), limits, self.warnings.append)
        self.recorder = FlightRecorder(FileBegan(os.urandom(6).hex(), boot), limits, self, self.engine.checkpoint)

    def has_room(self):
        return not self.is_blocked

    def put(self, chunk):
        self.store.add(chunk)
        self.store.flush()

    def add(self, sample):
        """Return the live verdict."""
        events = [event for event in sample.events if not isinstance(event, Targets)]
        seen = [each.name for event in events if isinstance(event, DevicesSeen) for each in event.metadata]
        sample = sample._replace(events=(*events, *map(self._levels_of, seen)))
        snapshot = self.engine.feed(sample)
        self.recorder.add(sample, snapshot)
        return snapshot

    def add_all(self, samples):
        return [snapshot for sample in samples if (snapshot := self.add(sample))]

    def close(self):
        self.recorder.close()
        self.store.close()

    def _levels_of(self, name):
        identity = self._identities.get(name, name)
        known = self._index.levels_of(identity) if self._index else None
        return (known or LevelsLearned(name, identity))._replace(device=name)


def record(folder, samples, **options):
    """Record the samples in one run, and return the live verdicts."""
    recording = Recording(folder, **options)
    live = recording.add_all(samples)
    recording.close()
    return live


def files_in(folder):
    return sorted(folder.glob("*.iosat"))


def replay_file(path):
    return list(snapshots_in(LogReader(path.name).ticks([path.read_bytes()])))


def replay_folder(folder):
    return list(history_input(Catalog(str(folder)), Span()).snapshots())


def incidents_in(folder):
    return Catalog(str(folder)).incidents(Span())


def verdict_of(snapshot):
    """Return each problem's kind, place, start and culprits."""
    return sorted(
        (
            each.kind.name,
            each.place or "",
            round(each.began.wall_s),
            sorted({p.name for p in each.blame.causing}) if each.blame else [],
        )
        for each in snapshot.problems
    )
