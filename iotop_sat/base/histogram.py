"""Log-linear latency histograms: each power of 2 nanoseconds is split into 8 buckets of equal width."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Optional

STEP_BITS = 3
STEPS = 1 << STEP_BITS
FIRST_OCTAVE = 10  # 2**10 ns = 1.024 µs; anything faster falls in the first bucket
BUCKETS = 28 * STEPS  # covers up to 275 s; anything slower falls in the last bucket
_BUCKET, _REQUESTS = operator.itemgetter(0), operator.itemgetter(1)


def bucket_of(latency_ns: int) -> int:
    octave = latency_ns.bit_length() - 1
    if octave < FIRST_OCTAVE:
        return 0
    step = (latency_ns >> (octave - STEP_BITS)) & (STEPS - 1)
    return min((octave - FIRST_OCTAVE) * STEPS + step, BUCKETS - 1)


def lower_edge_ms(bucket: int) -> float:
    octave, step = divmod(min(bucket, BUCKETS), STEPS)
    return ((STEPS + step) << (octave + FIRST_OCTAVE - STEP_BITS)) / 1e6


class Histogram(NamedTuple):
    """Request latencies from tracing or a benchmark. Histograms are stored, so the bucket edges must never change."""

    buckets: tuple[tuple[int, int], ...] = ()  # (bucket, requests), ascending, empty ones left out
    total_ns: int = 0

    @classmethod
    def of(cls, latencies_ns: Iterable[int]) -> Histogram:
        latencies_ns = list(latencies_ns)
        return cls(tuple(sorted(Counter(map(bucket_of, latencies_ns)).items())), sum(latencies_ns))

    @classmethod
    def merged(cls, parts: Iterable[Histogram]) -> Histogram:
        parts = [part for part in parts if part.buckets or part.total_ns]
        if len(parts) == 1:
            return parts[0]
        counts: dict[int, int] = {}
        total_ns = 0
        for part in parts:
            total_ns += part.total_ns
            for bucket, requests in part.buckets:
                counts[bucket] = counts.get(bucket, 0) + requests
        return cls(tuple(sorted(counts.items())), total_ns)

    @property
    def is_sound(self) -> bool:
        """Return whether the buckets are ascending and below BUCKETS. `storage/codec` checks this when it decodes."""
        edges = [*map(_BUCKET, self.buckets), BUCKETS]
        return all(map(operator.lt, edges, edges[1:]))

    @property
    def requests(self) -> int:
        return sum(map(_REQUESTS, self.buckets))

    @property
    def mean_ms(self) -> Optional[float]:
        requests = self.requests
        return self.total_ns / requests / 1e6 if requests else None

    def percentile_ms(self, percent: float) -> Optional[float]:
        """Return the percentile, interpolated within its bucket. A bucket is at most 12.5% of its value wide."""
        wanted = self.requests * percent / 100
        for bucket, requests in self.buckets:
            if requests and wanted <= requests:
                low_ms, high_ms = lower_edge_ms(bucket), lower_edge_ms(bucket + 1)
                return low_ms + (high_ms - low_ms) * wanted / requests
            wanted -= requests
        return None
