"""Converts any rule's evidence to JSON values or metrics, without depending on which fields it has."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from typing import Any

from iotop_sat.data.published import published_fields


def as_plain_data(value: Any) -> Any:
    """Convert a value to JSON types, recursively. A named tuple becomes a dict, and an enum member its name."""
    if isinstance(value, enum.Enum):
        return value.name.lower().replace("_", "-")
    if hasattr(value, "_asdict"):
        value = published_fields(value)
    if isinstance(value, Mapping):
        return {key: as_plain_data(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return [as_plain_data(item) for item in value]
    return value


_BASE_UNITS = {
    "_ms": ("_seconds", 1e-3),
    "_bytes_s": ("_bytes_per_second", 1),
    "_per_s": ("_per_second", 1),
    "_s": ("_seconds", 1),
    "_pct": ("_ratio", 0.01),
}


def numeric_fields(evidence: Any) -> Iterator[tuple[str, float]]:
    """Yield the top-level numeric fields as (name, value), converted to Prometheus base units such as seconds.

    >>> from collections import namedtuple
    >>> list(numeric_fields(namedtuple("Example", "await_ms depth name gone")(250, 3, "sda", None)))
    [('await_seconds', 0.25), ('depth', 3)]
    """
    for name, value in published_fields(evidence).items():
        if type(value) not in (int, float):
            continue
        for suffix, (base_suffix, scale) in _BASE_UNITS.items():
            if name.endswith(suffix):
                yield name.removesuffix(suffix) + base_suffix, value * scale
                break
        else:
            yield name, value
