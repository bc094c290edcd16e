"""The table of all input formats that iosat can read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from iotop_sat.data.samples import Tick
from iotop_sat.sources.logs import diskstats, recorded, sadf, sadf_raw, sadf_xml, sysstat_json, sysstat_text, table
from iotop_sat.sources.logs.log import Log


class LogFormat(NamedTuple):
    name: str
    recognises: Callable[[str], bool]  # called for every line until a format matches, so it should be cheap
    read: Callable[[Log], Iterator[Tick]]


DISKSTATS = LogFormat("diskstats copies", diskstats.is_stamp, diskstats.read)
# The first line that any format recognises decides the format. If two match that line, the earlier entry wins.
FORMATS = (
    LogFormat("recording", recorded.is_header, recorded.read),
    DISKSTATS,
    LogFormat("iostat -o JSON, sadf -j", sysstat_json.is_start, sysstat_json.read),
    LogFormat("sadf -d", sadf.is_header, sadf.read),
    LogFormat("iostat -x, sar -d", table.is_header, sysstat_text.read),
    LogFormat("sadf -p", sadf.is_util_value_line, sadf.read_value_lines),
    LogFormat("sadf -r", sadf_raw.is_row, sadf_raw.read),
    LogFormat("sadf -x", sadf_xml.is_start, sadf_xml.read),
)


def format_of(line: str, before: str = "") -> LogFormat | None:
    for log_format in FORMATS:
        if log_format.recognises(line):
            return log_format
    return DISKSTATS if before and diskstats.follows_a_date(before, line) else None
