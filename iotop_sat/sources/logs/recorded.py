"""iosat's own recordings, as one of the formats that replay reads."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.storage.recording.decoder import Decoder
from iotop_sat.storage.recording.format import version_of

LONGEST_TAG = 40  # a damaged file's may be any length


def is_header(line: str) -> bool:
    return version_of(line) is not None


def read(log: Log) -> Iterator[Sample]:
    """It is read whole, so its host is only checked."""
    decoder, header, log.tally.has_disks = Decoder(), log.preamble[-1], True
    for sample in decoder.samples(itertools.chain([header], log.rest)):
        check_device_count(len(sample.counters))
        if log.hosts.wanted and not log.hosts.chosen:
            hosts = [event.host for event in sample.events if isinstance(event, Origin)]
            if not any(map(log.hosts.admits, hosts)):
                return
        yield sample
    log.tally.skipped_lines += decoder.skipped
    if decoder.unknown:
        count = units.plural(sum(decoder.unknown.values()), "record")
        tags = ", ".join(tag[:LONGEST_TAG] for tag in decoder.unknown)
        log.tally.warnings.append(f"left out {count} that this iosat does not know ({tags}); upgrade to use them")
