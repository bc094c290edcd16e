"""The one table of the formats that iosat reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iotop_sat.data.samples import Tick
from iotop_sat.sources.logs import diskstats, iostat, recorded, sadf, sadf_raw, sadf_xml, sar, sysstat_json
from iotop_sat.sources.logs.log import Log


class LogFormat(NamedTuple):
    name: str
    recognises: Callable[[str], bool]  # asked of every line until one format says yes, so it should be cheap
    read: Callable[[Log], Iterator[Tick]]


DISKSTATS = LogFormat("diskstats copies", diskstats.is_stamp, diskstats.read)
# The first line that any format recognises settles it. For the same line, the earlier row wins.
FORMATS = (
    LogFormat("recording", recorded.is_header, recorded.read),
    DISKSTATS,
    LogFormat("iostat -x", iostat.is_header, iostat.read),
    LogFormat("iostat -o JSON, sadf -j", sysstat_json.is_start, sysstat_json.read),
    LogFormat("sadf -d", sadf.is_header, sadf.read),
    LogFormat("sar -d", sar.is_header, sar.read),
    LogFormat("sadf -p", sadf.is_last_figure, sadf.read_figures),
    LogFormat("sadf -r", sadf_raw.is_row, sadf_raw.read),
    LogFormat("sadf -x", sadf_xml.is_start, sadf_xml.read),
)


def format_of(line: str, before: str = "") -> LogFormat | None:
    for log_format in FORMATS:
        if log_format.recognises(line):
            return log_format
    return DISKSTATS if before and diskstats.follows_a_date(before, line) else None
