"""A snapshot as one line of JSON. Unknown is null."""

from __future__ import annotations

import json
from operator import attrgetter
from typing import Any

from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Scope, Snapshot
from iotop_sat.measure.traces import Measured
from iotop_sat.render import times
from iotop_sat.render.columns import COLUMNS, MIXED_COLUMNS, Row
from iotop_sat.render.headline import verdict
from iotop_sat.render.timeline import describe_entry

SCHEMA = 1
_KEYS = [column.key for column in COLUMNS if column.key]
_values_of = attrgetter(*(column.path for column in COLUMNS if column.key))
_PROCESS_KEYS = (
    "pid",
    "name",
    "user",
    "unit",
    "read_bytes_s",
    "write_bytes_s",
    "blocked_threads",
    "devices",
    "inferred",
)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def buckets_of(histogram: Histogram) -> list[tuple[float, float, int]]:
    return [(lower_edge_ms(bucket), lower_edge_ms(bucket + 1), requests) for bucket, requests in histogram.buckets]


def _traced(measured: Measured) -> dict[str, Any]:
    found: dict[str, Any] = {"disks": measured.disks}
    for operation, latest, recent in zip(measured.latest._fields, measured.latest, measured.recent):
        found[operation] = {
            "count": recent.requests,
            "mean_ms": recent.mean_ms,
            **{f"p{percent:g}_ms".replace(".", ""): recent.percentile_ms(percent) for percent in (50, 95, 99, 99.9)},
            "histogram": buckets_of(latest),
        }
    return found


def _device(reading: Reading) -> dict[str, Any]:
    row = Row(reading)
    figures = dict(zip(_KEYS, _values_of(row)))
    if reading.mixed:
        figures.update((column.key, attrgetter(column.path)(row)) for column in MIXED_COLUMNS if column.key)
    if reading.measured:
        figures["traced"] = _traced(reading.measured)
    return figures


def json_line(snapshot: Snapshot, scope: Scope) -> str:
    found = verdict(snapshot, scope.watched(snapshot))
    record = {
        "schema": SCHEMA,
        "time": times.iso(snapshot.wall_s, snapshot.origin),
        "interval_s": snapshot.interval_s,
        "host": snapshot.origin.host,
        "simulated": snapshot.origin.simulated,
        "state": found.state.word,
        "verdict": found.sentence,
        "io_load": snapshot.io_load,
        **snapshot.system._asdict(),
        "events": [describe_entry(entry) for entry in snapshot.entries],
        "processes": snapshot.who
        and [{key: getattr(each, key) for key in _PROCESS_KEYS} for each in snapshot.who.processes],
        "devices": [_device(reading) for reading in scope.shown(snapshot)],
    }
    return _encode(record) + "\n"
