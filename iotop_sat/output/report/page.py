"""Laying out digests and suite results as sections, and filling the template with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from iotop_sat import __version__
from iotop_sat.base import units
from iotop_sat.data.facts import Origin
from iotop_sat.data.suites import SuiteResult
from iotop_sat.judge.reading import Onset, State
from iotop_sat.output.report import figures
from iotop_sat.output.report.digest import Digest, Episode, Series
from iotop_sat.render import probe, suites, sweep, times, who
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.device_reason import SUBJECTS, reason
from iotop_sat.render.headline import title
from iotop_sat.render.suites import Table

MAX_CHARTED = 12  # devices in one input
MAX_PROCESSES = 15
UNJUDGED_S = 10  # under load with no baseline for longer than this, a device cannot be cleared


class Section(NamedTuple):
    heading: str
    level: int = 3
    verdict: tuple[str, str] | None = None  # state, sentence
    sentences: Sequence[str] = ()
    tables: Sequence[Table] = ()
    images: Sequence[tuple[str, str]] = ()  # description, data URI


def _length(episode: Episode) -> str:
    open_ended = episode.worst.onset.at_launch or not episode.ended
    return units.duration(max(1, episode.seconds)) + " or more" * open_ended


def _verdict(digest: Digest, origin: Origin, span_s: float) -> tuple[str, str]:
    if digest.episodes:
        episode = max(digest.episodes, key=lambda each: (each.worst.state, each.seconds))
        worst = episode.worst
        cause = f" The top cause was {who.process_name(episode.cause)}." if episode.cause else ""
        when = f"from {times.utc(worst.onset, origin)} for {_length(episode)}"
        return (
            worst.state.word,
            f"{title(worst)} was {worst.state.word} {when}. At its worst, {reason(worst)}.{cause}",
        )
    unjudged = [name for name, series in digest.series.items() if series.unjudged_s > min(UNJUDGED_S, span_s / 2)]
    if unjudged:
        return (
            "unknown",
            f"No alarm was raised, but {', '.join(unjudged[:5])} had load and no baseline to judge it by.",
        )
    return "ok", "The disks were not the problem: none was saturated, slow, stalled or throttled."


def _episode_table(digest: Digest, origin: Origin) -> Table:
    rows = [
        [
            times.utc(each.worst.onset, origin) + " (already so at the start)" * each.worst.onset.at_launch,
            _length(each),
            title(each.worst),
            each.worst.state.word,
            reason(each.worst),
            who.process_name(each.cause) if each.cause else units.UNKNOWN,
        ]
        for each in digest.episodes
    ]
    return Table(["began", "lasted", "device", "state", "at its worst", "top cause"], rows)


def _device_section(series: Series, digest: Digest, origin: Origin) -> Section:
    episodes = [episode for episode in digest.episodes if episode.worst.name == series.last.name]
    sentences = [
        f"Baseline for {SUBJECTS[side]}: {describe_baseline(each, None)}." for side, each in series.baselines.items()
    ]
    sentences += [f"Each point is the worst of {series.stride} intervals."] * (series.stride > 1)
    images = [
        ("Await against baseline, queue, IOPS and util over time", figures.over_time(series, episodes, origin)),
        ("Latency against queue depth", figures.against_queue(series)),
    ]
    if series.traced:
        images.append(
            ("Waits of all traced requests", figures.histograms(list(zip(series.traced._fields, series.traced))))
        )
    return Section(title(series.last), sentences=sentences, images=images)


def _load_sections(digest: Digest) -> Iterator[Section]:
    for each in digest.probes:
        named = [(probe.MODE_TITLES.get(result.mode, result.mode), result) for result in each.results]
        sentences = [*(f"{mode}: {probe.figures(result)}" for mode, result in named), *probe.meaning(each)]
        image = figures.histograms([(mode, result.histogram) for mode, result in named])
        yield Section(f"fsync probe in {each.directory}", sentences=sentences, images=[("Probe latencies", image)])
    for run in digest.sweeps:
        images = [("Throughput and latency against depth", figures.sweep_curve(run))]
        yield Section(
            f"Sweep in {run.directory}", sentences=[sweep.knee_sentence(run), *sweep.limits(run)], images=images
        )


def _process_table(digest: Digest) -> Table:
    totals = list(digest.processes.values())
    chosen = sorted(totals, key=lambda total: -total.peak_bytes_s)[:MAX_PROCESSES]
    chosen += [total for total in sorted(totals, key=lambda total: -total.scans_blocked)[:5] if total not in chosen]
    rows = [
        [
            who.process_name(t.process),
            t.process.user or "-",
            t.process.unit or "-",
            units.throughput(t.peak_bytes_s),
            str(t.scans_blocked),
        ]
        for t in chosen
    ]
    return Table(["process", "user", "unit", "peak rate", "scans that found it blocked"], rows)


def digest_sections(digest: Digest, remarks: Sequence[str]) -> Iterator[Section]:
    assert digest.first is not None and digest.last is not None  # noqa: PT018
    origin = digest.last.origin
    start, end = (times.utc(Onset(each.clock_s, each.wall_s), origin) for each in (digest.first, digest.last))
    ranked = sorted(digest.series.values(), key=lambda s: (-s.worst if s.worst >= State.SLOW else 0, -s.waited_s))
    sentences = [f"{origin.host or 'An unnamed host'}{' (simulated)' * origin.simulated}, {start} to {end}.", *remarks]
    if origin.utc_offset_s:
        sentences.append(f"Charts are in the host's own time, UTC{origin.utc_offset_s / 3600:+g}.")
    sentences += [f"{len(ranked) - MAX_CHARTED} quieter devices are not charted."] * (len(ranked) > MAX_CHARTED)
    yield Section(digest.name, 2, _verdict(digest, origin, digest.last.clock_s), sentences)
    if digest.episodes:
        left_out = [f"{digest.episodes_left_out} shorter episodes are left out."] * bool(digest.episodes_left_out)
        yield Section("Episodes", sentences=left_out, tables=[_episode_table(digest, origin)])
    for series in ranked[:MAX_CHARTED]:
        yield _device_section(series, digest, origin)
    yield from _load_sections(digest)
    if digest.processes:
        yield Section("Top processes", tables=[_process_table(digest)])
    if digest.notes:
        yield Section(
            "Notes", tables=[Table(["time", "note"], [[times.utc(at, origin), text] for at, text in digest.notes])]
        )


def suite_sections(results: Sequence[tuple[str, SuiteResult]]) -> Iterator[Section]:
    """Results of the same suite share their charts, so that systems stand side by side."""
    for suite in dict.fromkeys(result.suite for _, result in results):
        same = [(name, result) for name, result in results if result.suite == suite]
        yield Section(f"Suite {suite}", 2)
        for name, result in same:
            sentences = [f"{suites.describe_machine(result)}.", *suites.conclusions(result)]
            yield Section(name, sentences=sentences, tables=suites.tables(result))
        series = [(name, suites.series_of(result)) for name, result in same]
        for test in dict.fromkeys(test for _, found in series for test in found):
            curves = [
                (name, [(o.run.jobs, o.iops, o.mean_ms) for o in found[test]])
                for name, found in series
                if test in found
            ]
            yield Section(
                f"Scaling: {test}", images=[("IOPS and latency against jobs", figures.scaling(curves, "jobs"))]
            )
        for run in dict.fromkeys(outcome.run for _, result in same for outcome in result.outcomes):
            named = [(name, outcome) for name, result in same for outcome in result.outcomes if outcome.run == run]
            yield Section(run.name, images=[("IOPS and latency over time, and a histogram", figures.run_views(named))])


def render_page(sections: Iterator[Section], on_section: Callable[[str], None]) -> str:
    drawn = []
    for section in sections:
        on_section(section.heading)
        drawn.append(section)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: units.printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = resources.files("iotop_sat.output.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(sections=drawn, version=__version__)
