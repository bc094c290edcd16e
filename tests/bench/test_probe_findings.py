import pytest

from iotop_sat.base.histogram import Histogram
from iotop_sat.bench.probe.findings import PUBLISHED_CLASSES, MissingFlushes, TooFast, cautions_of, nearest_class
from iotop_sat.bench.probe.text import finding_sentences, probe_page
from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate
from iotop_sat.render.text import NOTICE


def result(mode="fsync", latency_ms=5.0, flushes=100, calls=100):
    """Return a result of calls that all took the same time."""
    latencies = dict.fromkeys(("mean_ms", "p50_ms", "p95_ms", "p99_ms", "max_ms"), latency_ms)
    histogram = Histogram.of([round(latency_ms * 1e6)] * calls)
    return ProbeResult(
        mode, calls=calls, rate_per_s=1000 / latency_ms, histogram=histogram, flushes=flushes, **latencies
    )


def probe(*results, **fields):
    return ProbeUpdate("sda", "/data", 4096, results, done=True, **fields)


def caution_sentences(update):
    return [sentence for sentence in finding_sentences(update) if "Caution" in sentence]


@pytest.mark.parametrize(
    ("flushes", "write_cache", "words"),
    [
        (
            0,
            "write back",
            "No flush reached the disk in 100 fsync calls. Either the writes bypassed the disk's cache (FUA), "
            "or barriers are off",
        ),
        (
            49,
            None,
            "Only 49 flushes reached the disk in 100 fsync calls. Either the writes bypassed the disk's cache (FUA)",
        ),
        (
            0,
            "write through",
            "No flush reached the disk in 100 fsync calls. The disk reports that it has no volatile cache",
        ),
    ],
)
def test_too_few_flushes_get_a_caution(flushes, write_cache, words):
    update = probe(result(flushes=flushes), write_cache=write_cache)
    (caution,) = cautions_of(update)
    assert isinstance(caution, MissingFlushes)
    assert (caution.flushes, caution.write_through) == (flushes, write_cache == "write through")
    (sentence,) = caution_sentences(update)
    assert words in sentence


@pytest.mark.parametrize("flushes", [50, 100, 200, None])
def test_there_is_no_caution_with_enough_flushes_or_no_flush_counter(flushes):
    update = probe(result(flushes=flushes))
    assert cautions_of(update) == []
    assert caution_sentences(update) == []


@pytest.mark.parametrize(
    ("rotational", "latency_ms", "words"),
    [(True, 1.9, "a hard disk"), (False, 0.9, "flash without a cache"), (None, 0.9, "flash without a cache")],
)
def test_calls_too_fast_for_the_medium_get_a_caution(rotational, latency_ms, words):
    update = probe(result(latency_ms=latency_ms), rotational=rotational)
    (caution,) = cautions_of(update)
    assert isinstance(caution, TooFast)
    (sentence,) = caution_sentences(update)
    assert f"too fast for {words}" in sentence


@pytest.mark.parametrize(("rotational", "latency_ms"), [(True, 2.0), (False, 1.0), (None, 1.9)])
def test_calls_that_the_medium_can_serve_get_no_caution(rotational, latency_ms):
    update = probe(result(latency_ms=latency_ms), rotational=rotational)
    assert cautions_of(update) == []
    assert caution_sentences(update) == []


def test_the_direct_mode_gives_no_findings():
    direct = result("direct", latency_ms=0.1, flushes=0)
    headline, sentence = finding_sentences(probe(direct))
    assert "commit" not in headline
    assert "not durable" in sentence
    assert cautions_of(probe(direct, result())) == []


def test_the_page_highlights_cautions_and_nothing_else():
    update = probe(result(latency_ms=0.1, flushes=0), notes=("Caution is only a word here.",))
    highlighted = [text.strip() for line in probe_page(update, 400) for text, role in line if text and role == NOTICE]
    assert len(highlighted) == 2
    assert highlighted == caution_sentences(update)


@pytest.mark.parametrize("published", PUBLISHED_CLASSES, ids=lambda published: published.hardware)
def test_each_published_class_is_nearest_to_itself_and_is_described(published):
    update = probe(result(latency_ms=published.high_ms))
    assert nearest_class(published.high_ms) == published
    assert "fsync latency is closest to that of a" in finding_sentences(update)[2]


def test_etcd_is_judged_by_fdatasync_alone():
    slow_fsync = result(latency_ms=30, calls=500)
    assert "etcd" not in " ".join(finding_sentences(probe(slow_fsync)))
    for latency_ms, words in ((4, "Fast enough for etcd"), (20, "Too slow for etcd")):
        assert words in finding_sentences(probe(slow_fsync, result("fdatasync", latency_ms, calls=500)))[3]


def test_each_conclusion_names_its_mode_and_the_databases_that_use_it():
    headline, fsync, fdatasync, *_ = finding_sentences(probe(result(latency_ms=10), result("fdatasync", 4)))
    assert "100 times a second with fsync, and 250 times a second with fdatasync" in headline
    assert fsync.startswith("With fsync, the default of MySQL 8.0")
    assert fdatasync.startswith("With fdatasync, the default of PostgreSQL")


def test_connections_are_rounded_up():
    assert "at least 3 connections." in finding_sentences(probe(result(latency_ms=2.1)), 1000)[1]
    assert "at least 1 connection." in finding_sentences(probe(result(latency_ms=2.1)), 100)[1]
