"""The one table of the formats that iosat reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iotop_sat.data.frames import Tick
from iotop_sat.sources.logs import diskstats, iostat, iostat_json, recorded, sadf, sar
from iotop_sat.sources.logs.log import Log


class LogFormat(NamedTuple):
    name: str
    recognises: Callable[[str], bool]  # asked of every line until one format says yes, so it should be cheap
    read: Callable[[Log], Iterator[Tick]]


# The first line that any format recognises settles it. For the same line, the earlier row wins.
FORMATS = (
    LogFormat("recording", recorded.is_header, recorded.read),
    LogFormat("diskstats copies", diskstats.is_stamp, diskstats.read),
    LogFormat("iostat -x", iostat.is_header, iostat.read),
    LogFormat("iostat -x -o JSON", iostat_json.names_a_device, iostat_json.read),
    LogFormat("sar -d", sar.is_header, sar.read),
    LogFormat("sadf -d", sadf.is_header, sadf.read),
)


def format_of(line: str) -> LogFormat | None:
    for log_format in FORMATS:
        if log_format.recognises(line):
            return log_format
    return None
