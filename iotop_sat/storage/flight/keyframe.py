"""The events that begin each file, so that it can be replayed without the files before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from iotop_sat.data.events import BaselinesSet, ClassDeclared, DevicesSeen, Event
from iotop_sat.data.history import HistoryRead, Incident, IncidentsNoted, LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.samples import Sample
from iotop_sat.data.settings import Settings


class Keyframe:
    """Reduces the events of past samples to the few that still matter."""

    def __init__(self) -> None:
        self._latest: dict[type, Event] = {}
        self._metadata: dict[str, DeviceMetadata] = {}
        self._by_device: dict[tuple[type, str], BaselinesSet | LevelsLearned] = {}
        self._ongoing: dict[str, Incident] = {}
        self._held: tuple[tuple[str, str], ...] = ()

    def copy(self) -> Keyframe:
        other = Keyframe()
        other._latest, other._metadata = dict(self._latest), dict(self._metadata)
        other._by_device, other._ongoing = dict(self._by_device), dict(self._ongoing)
        other._held = self._held
        return other

    def add(self, sample: Sample) -> None:
        for event in sample.events:
            if isinstance(event, (Origin, Settings, ClassDeclared)):
                self._latest[type(event)] = event
            elif isinstance(event, DevicesSeen):
                self._describe(event, sample)
            elif isinstance(event, BaselinesSet):
                self._by_device[BaselinesSet, event.device] = event
            elif isinstance(event, LevelsLearned):
                before = self._by_device.get((LevelsLearned, event.device))
                totals = event.totals or (before.totals if isinstance(before, LevelsLearned) else ())
                self._by_device[LevelsLearned, event.device] = event._replace(totals=totals)
            elif isinstance(event, IncidentsNoted):
                self._held = event.held
                noted = self._ongoing | {each.id: each for each in event.incidents}
                self._ongoing = {
                    key: each for key, each in noted.items() if not (each.is_over or key in event.withdrawn)
                }

    def events(self, repeated: Sequence[Sample]) -> Iterator[Event]:
        """Yield the events for a file that begins with the samples `repeated`.

        Those samples may show that an incident had begun before them, although no alert was firing at their start.
        """
        yield from self._latest.values()
        if self._metadata:
            yield DevicesSeen(tuple(self._metadata.values()))
        yield from self._by_device.values()
        noted = [event for sample in repeated for event in sample.events if isinstance(event, IncidentsNoted)]
        begun = (each for event in noted[::-1] for each in event.incidents if each.began_s < repeated[0].wall_s)
        ongoing = {each.id: each._replace(impact=None, occurrences=1, is_over=False) for each in begun} | self._ongoing
        held = {*self._held, *(each for event in noted for each in event.held)}
        if ongoing or held:
            incidents = tuple(each._replace(problem_json="") for each in ongoing.values())
            yield HistoryRead(incidents, is_recording=True, held=tuple(sorted(held)))

    def _describe(self, seen: DevicesSeen, sample: Sample) -> None:
        new = {each.name: each for each in seen.metadata}
        self._metadata = {
            name: old
            for name, old in self._metadata.items()
            if name in sample.counters and new.get(name, old).diskseq == old.diskseq
        }
        self._by_device = {key: event for key, event in self._by_device.items() if event.device in self._metadata}
        self._metadata |= new
