"""The names under which fields are stored in files and printed in JSON and metrics.

A published name must never change. If you rename a field in the code, map it to its published name in this table.
"""

from __future__ import annotations

from typing import Any

_PUBLISHED_NAMES = {
    "bytes_per_s": "bytes_s",
    "consumed_per_s": "falling_s",
    "from_queue_depth": "from_queue",
    "is_counted_below": "passes_on",
    "latencies": "waits",
    "lifetime_write_bytes_per_s": "lifetime_write_bytes_s",
    "metadata": "facts",
    "queue_depth": "queue",
    "read_bytes_per_s": "read_bytes_s",
    "read_calls_per_s": "read_calls_s",
    "refault_bytes_per_s": "refault_bytes_s",
    "samples": "frames",
    "seconds_until_full": "left_s",
    "shrinking_per_s": "falling_per_second",
    "swap_in_bytes_per_s": "swap_in_bytes_s",
    "write_bytes_per_s": "write_bytes_s",
    "write_calls_per_s": "write_calls_s",
}


def published_name(field: str) -> str:
    """Return the name under which a field is stored and printed.

    >>> published_name("queue_depth"), published_name("iops")
    ('queue', 'iops')
    """
    return _PUBLISHED_NAMES.get(field, field)


def published_fields(record: Any) -> dict[str, Any]:
    """Return a named tuple's values by their published names."""
    return {published_name(field): value for field, value in zip(record._fields, record)}
