"""Reads system-wide indicators of waiting for I/O: pressure (PSI), iowait, blocked tasks and dirty pages."""

from __future__ import annotations

from iotop_sat.base.units import KIB
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.data.samples import SystemCounters

_IOWAIT_FIELD = 4
_OWN_CPU_FIELDS = 8  # the guest fields after these are already counted in user and nice
_NUMBER_CHARS = 40  # enough for a number and its padding; the rest of the file need not be copied


def number_after(label: str, text: str, scale: int = 1) -> int | None:
    """Return the integer after the first `label` in `text`, multiplied by `scale`, or None if there is none."""
    start = text.find(label)
    if start < 0:
        return None
    start += len(label)
    words = text[start : start + _NUMBER_CHARS].split(None, 1)
    return int(words[0]) * scale if words and words[0].isdecimal() else None


def read_system(roots: Roots) -> SystemCounters:
    stat = read_text(f"{roots.proc}/stat") or ""
    meminfo = read_text(f"{roots.proc}/meminfo") or ""
    fields = stat.partition("\n")[0].split()[1 : 1 + _OWN_CPU_FIELDS]
    ticks = list(map(int, fields)) if len(fields) > _IOWAIT_FIELD and "".join(fields).isdecimal() else None
    return SystemCounters(
        # The first total is that of the "some" line.
        pressure_us=number_after("total=", read_text(f"{roots.proc}/pressure/io") or ""),
        cpu_ticks=sum(ticks) if ticks else None,
        iowait_ticks=ticks[_IOWAIT_FIELD] if ticks else None,
        blocked_tasks=number_after("\nprocs_blocked", stat),
        dirty_bytes=number_after("\nDirty:", meminfo, scale=KIB),
        writeback_bytes=number_after("\nWriteback:", meminfo, scale=KIB),
    )
