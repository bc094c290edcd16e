"""Reads iosat's own recordings, as one of the replay formats."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.storage.recording.decoder import Decoder
from iotop_sat.storage.recording.format import version_of

MAX_TAG_CHARS = 40  # in a warning; a record tag in a damaged file can have any length


def is_header(line: str) -> bool:
    return version_of(line) is not None


def read(log: Log) -> Iterator[Sample]:
    """Yield the recording's samples. A recording is not split by host, so --host only accepts or rejects all of it."""
    decoder, header, log.line_counts.has_disks = Decoder(), log.preamble[-1], True
    log.line_counts.is_recording = True
    for sample in decoder.samples(itertools.chain([header], log.rest)):
        check_device_count(len(sample.counters))
        if log.hosts.wanted and not log.hosts.chosen:
            hosts = [event.host for event in sample.events if isinstance(event, Origin)]
            if not any(map(log.hosts.accepts, hosts)):
                return
        yield sample
    log.line_counts.skipped_lines += decoder.skipped
    if decoder.unknown:
        count = units.plural(sum(decoder.unknown.values()), "record")
        tags = ", ".join(tag[:MAX_TAG_CHARS] for tag in decoder.unknown)
        log.line_counts.warnings.append(f"left out {count} that this iosat does not know ({tags}); upgrade to use them")
