"""Any condition's evidence as data, without knowing its fields."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from typing import Any

from iotop_sat.data.published import published_fields


def as_plain_data(value: Any) -> Any:
    """What JSON can hold. A named tuple becomes an object, and a member of an enum its name."""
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
    "_s": ("_seconds", 1),
    "_pct": ("_ratio", 0.01),
}


def figures_of(evidence: Any) -> Iterator[tuple[str, float]]:
    """Its own numbers by name, in the base units that metrics use.

    >>> from collections import namedtuple
    >>> list(figures_of(namedtuple("Example", "await_ms depth name gone")(250, 3, "sda", None)))
    [('await_seconds', 0.25), ('depth', 3)]
    """
    for name, value in published_fields(evidence).items():
        if type(value) not in (int, float):
            continue
        for ending, (base_ending, scale) in _BASE_UNITS.items():
            if name.endswith(ending):
                yield name.removesuffix(ending) + base_ending, value * scale
                break
        else:
            yield name, value
