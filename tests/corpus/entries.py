"""The corpus on disk: NAME.iosat.xz is a recording, and NAME.json is its ground truth."""

import functools
import lzma
import re
from pathlib import Path

from iotop_sat.data.events import BaselinesSet, DevicesSeen
from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.sources.logs.reader import LogReader
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from tests.corpus import simulated
from tests.corpus.truth import Truth

FOLDER = Path(__file__).with_name("recordings")
SUFFIX = ".iosat.xz"
TEMPORARY_DIRECTORY = re.compile(rb"/tmp/(iosat-stage|slowdisk)-\w+")


def names():
    return sorted(path.name.removesuffix(SUFFIX) for path in FOLDER.glob(f"*{SUFFIX}")) + list(simulated.STORIES)


@functools.lru_cache(maxsize=1)
def load(name):
    """Return the entry's samples and its ground truth."""
    if name in simulated.STORIES:
        return simulated.STORIES[name]()
    return samples_in((FOLDER / f"{name}{SUFFIX}").read_bytes()), Truth.load(FOLDER / f"{name}.json")


def samples_in(recording):
    return list(LogReader("recording").ticks([recording]))


def truth_of(story, phases, victims, samples):
    """Return the ground truth, with the phases' wall-clock times converted to seconds since the first sample."""
    return Truth(story, tuple(phases), tuple(sorted(victims))).starting_at(samples[0].wall_s)


def save(name, samples, truth):
    encoder = Encoder()
    lines = TEMPORARY_DIRECTORY.sub(b"", b"".join(map(encoder.line, samples)))
    (FOLDER / f"{name}{SUFFIX}").write_bytes(lzma.compress(HEADER + lines))
    truth.save(FOLDER / f"{name}.json")


def only_the_stage(samples):
    """Remove details of the machine that ran a scenario: its name, its other disks, and the programs that used them."""
    staged = {name for event in samples[0].events if isinstance(event, Targets) for name in event.devices}

    def is_staged(process):
        return process.kernel_thread or not staged.isdisjoint(process.devices)

    def cleaned(event):
        if isinstance(event, Origin):
            return event._replace(host="stage")
        if isinstance(event, DevicesSeen):
            return DevicesSeen(tuple(metadata for metadata in event.metadata if metadata.name in staged))
        if isinstance(event, IoTraced):
            return event._replace(uses=tuple(use for use in event.uses if use.device in staged))
        if isinstance(event, ProcessScan):
            processes, brief = (
                tuple(
                    process._replace(only_files=tuple(each for each in process.only_files if each[0] in staged))
                    for process in filter(is_staged, found)
                )
                for found in (event.processes, event.brief)
            )
            cgroups = tuple(cgroup for cgroup in event.cgroups if cgroup.device in staged)
            return event._replace(processes=processes, brief=brief, cgroups=cgroups)
        return None if isinstance(event, BaselinesSet) and event.device not in staged else event

    def staged_only(by_device):
        return {name: value for name, value in by_device.items() if name in staged}

    def staged_records(records):
        kept = {
            "kernel_log": tuple(line for line in records.get("kernel_log", ()) if line.device in staged),
            "filesystems": tuple(each for each in records.get("filesystems", ()) if staged & {*each.devices}),
        }
        return {key: record for key, record in {**records, **kept}.items() if record}

    return [
        sample._replace(
            counters=staged_only(sample.counters),
            spreads=staged_only(sample.spreads),
            traced=staged_only(sample.traced),
            records=staged_records(sample.records),
            events=tuple(filter(None, map(cleaned, sample.events))),
        )
        for sample in samples
    ]
