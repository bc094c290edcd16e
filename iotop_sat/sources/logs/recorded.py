"""iosat's own recordings, as one of the formats that replay reads."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.data.frames import Frame
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.storage import recording


def is_header(line: str) -> bool:
    return recording.is_header(line)


def read(log: Log) -> Iterator[Frame]:
    decoder = recording.Decoder()
    for frame in decoder.frames(log.rest):
        check_device_count(len(frame.counters))
        yield frame
    log.tally.skipped_lines += decoder.skipped
