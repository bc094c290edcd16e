"""Builds the report's sections from digests and benchmark results, and renders them with the page.html template."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from iotop_sat import __version__
from iotop_sat.base import units
from iotop_sat.bench.probe import text as probe
from iotop_sat.bench.probe.findings import MODE_TITLES
from iotop_sat.bench.suites import comparison
from iotop_sat.bench.suites import text as suites
from iotop_sat.bench.suites.results import SuiteResult
from iotop_sat.bench.suites.text import Table
from iotop_sat.bench.sweep import text as sweep
from iotop_sat.data.metadata import Origin
from iotop_sat.data.targets import Targets
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.episodes import Episode
from iotop_sat.judge.review import ReviewResult
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.output.report import figures
from iotop_sat.output.report.digest import DeviceSeries, Digest
from iotop_sat.render import times, who
from iotop_sat.render.actions import plain_action_lines, specific_actions
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.impact import describe_harm, describe_recovery
from iotop_sat.render.outcome import at_its_worst, conclusion, culprit_title, length_of, other_findings
from iotop_sat.render.owners import in_owner
from iotop_sat.render.problems import device_title, problem_name, problem_title
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.wait_sites import waits_for
from iotop_sat.render.words.latency import SUBJECTS

# These limits keep the page short enough to read.
MAX_CHARTED_DEVICES = 12  # for each input
MAX_BUSIEST_PROCESSES = 15  # processes listed for their peak throughput
MAX_BLOCKED = 5  # processes listed for being blocked; also the culprits, and the victims, listed for a problem
MAX_BLAME_SECTIONS = 3  # only the worst problems get a table of culprits and victims


class Banner(NamedTuple):
    """The coloured box that shows the verdict for one input."""

    state: str
    sentence: str
    style: str  # a CSS class in page.html


class Section(NamedTuple):
    heading: str
    level: int = 3
    banner: Banner | None = None
    sentences: Sequence[str] = ()
    tables: Sequence[Table] = ()
    images: Sequence[tuple[str, str]] = ()  # description, data URI


def banner_of(outcome: ReviewResult) -> Banner:
    if outcome.episodes:
        style = outcome.episodes[0].worst.kind.severity.word
    else:
        style = "ok" if outcome.state is State.OK else "unknown"
    return Banner(outcome.state.word, conclusion(outcome), style)


def _episode_row(episode: Episode, origin: Origin) -> list[str]:
    worst = episode.worst
    began = times.utc(episode.began, origin)
    return [
        f"{began} or earlier" if episode.began_unseen else began,
        length_of(episode),
        problem_title(worst),
        " or ".join(each.kind.name for each in (worst, *episode.other_kinds)),
        at_its_worst(episode),
        culprit_title(episode.culprit) if episode.culprit else units.UNKNOWN,
    ]


def _episodes_section(episodes: Sequence[Episode], left_out: int, origin: Origin) -> Section:
    rows = [_episode_row(each, origin) for each in episodes]
    table = Table(["began", "lasted", "device", "problem", "at its worst", "top cause"], rows)
    sentences = [f"{left_out} shorter problems are not listed."] if left_out else []
    return Section("Problems, worst first", sentences=sentences, tables=[table])


def _blame_row(role: str, program: Program, detail: str | None) -> list[str]:
    figures = (who.share_text(program), units.latency(program.latency_p95_ms), units.latency(program.sync_p95_ms))
    owner = program.container or program.unit or units.UNKNOWN
    detail = who.describe_space_use(program.space, program.space.file) if program.space else detail
    return [role, who.program_name(program), owner, *figures, detail or units.UNKNOWN]


def _blame_table(blame: Blame) -> Table:
    titles = ["", "program", "container or unit", "share of disk time", "request p95", "fsync p95", "file, or its wait"]
    rows = [_blame_row("causing", each, who.file_of(each)) for each in blame.causing[:MAX_BLOCKED]]
    rows += [_blame_row("using", each, who.file_of(each)) for each in blame.users[:MAX_BLOCKED]]
    rows += [_blame_row("waiting", each, waits_for(each.waits_in)) for each in blame.waiting[:MAX_BLOCKED]]
    return Table(titles, rows)


def _blame_sections(episodes: Sequence[Episode], origin: Origin) -> Iterator[Section]:
    """Yield a section for each of the worst problems: its processes, their harm, the fix, and the recovery."""
    for episode in episodes[:MAX_BLAME_SECTIONS]:
        blame = episode.blame or Blame([], [])
        table = _blame_table(blame)
        sentences = [f"{describe_harm(each)}." for each in blame.harms]
        sentences += plain_action_lines(specific_actions(episode.remedies, origin), "Suggested at the time")
        sentences += [f"Afterwards, {describe_recovery(episode.recovery)}."] if episode.recovery else []
        if sentences or table.rows:
            heading = f"Processes involved: {problem_name(episode.worst)} from {times.utc(episode.began, origin)}"
            yield Section(heading, sentences=sentences, tables=[table] if table.rows else [])


def _device_section(series: DeviceSeries, episodes: Sequence[Episode], origin: Origin) -> Section:
    own_episodes = [episode for episode in episodes if series.last.name in episode.worst.devices]
    sentences = [
        f"Baseline for {SUBJECTS[direction]}: {describe_baseline(baseline, None)}."
        for direction, baseline in series.baselines.items()
    ]
    if series.stride > 1:
        sentences.append(f"Each point is the worst of {series.stride} intervals.")
    images = [
        (
            "Latency and its baseline, queue depth, IOPS, throughput and util over time",
            figures.over_time(series, own_episodes, origin),
        ),
        ("Latency against queue depth", figures.latency_against_depth(series)),
    ]
    if series.traced:
        images.append(("Latency of all traced requests", figures.histograms(list(series.traced._asdict().items()))))
    return Section(device_title(series.last), sentences=sentences, images=images)


def _load_sections(digest: Digest) -> Iterator[Section]:
    """Yield a section for each fsync probe and each sweep in the recording."""
    for each in digest.probes:
        named = [(MODE_TITLES.get(result.mode, result.mode), result) for result in each.results]
        sentences = [
            *probe.finding_sentences(each),
            *(f"{mode}: {probe.summary_line(result)}" for mode, result in named),
        ]
        image = figures.histograms([(mode, result.histogram) for mode, result in named])
        yield Section(f"fsync probe in {each.directory}", sentences=sentences, images=[("Probe latencies", image)])
    for run in digest.sweeps:
        images = [("Throughput and latency against queue depth", figures.sweep_curve(run))]
        yield Section(
            f"Sweep in {run.directory}",
            sentences=[sweep.knee_sentence(run), *sweep.advice_sentences(run), *sweep.limit_sentences(run)],
            images=images,
        )


def _process_table(digest: Digest) -> Table:
    totals = list(digest.processes.values())
    chosen = sorted(totals, key=lambda total: -total.peak_bytes_per_s)[:MAX_BUSIEST_PROCESSES]
    blocked = sorted(totals, key=lambda total: -total.scans_blocked)[:MAX_BLOCKED]
    chosen += [total for total in blocked if total not in chosen]
    rows = [
        [
            f"{total.process.name}[{total.process.pid}]",
            total.process.user or units.UNKNOWN,
            total.process.container or total.process.unit or units.UNKNOWN,
            units.throughput(total.peak_bytes_per_s),
            str(total.scans_blocked),
        ]
        for total in chosen
    ]
    return Table(["process", "user", "container or unit", "peak throughput", "times seen blocked"], rows)


def _fsync_table(programs: Sequence[ProgramFsyncs], origin: Origin) -> Table:
    rows = [
        [
            each.name + in_owner(each.container, None),
            each.device,
            str(each.calls),
            str(each.long_calls),
            ", ".join(f"{units.latency(call.latency_ms)} at {times.utc(call.at, origin)}" for call in each.slowest),
        ]
        for each in programs
    ]
    return Table(["program", "device", "calls", "over 1s", "slowest"], rows)


def _introduction(first: Snapshot, last: Snapshot, targets: Targets | None) -> list[str]:
    origin = last.origin
    host = origin.host or "An unnamed host"
    if origin.simulated:
        host += " (simulated)"
    sentences = [f"{host}, {times.utc(first.now, origin)} to {times.utc(last.now, origin)}."]
    if targets:
        sentences.append(f"This page covers only {', '.join(targets.globs or targets.mounts or targets.devices)}.")
    if origin.utc_offset_s:
        sentences.append(f"Charts are in the host's local time, UTC{origin.utc_offset_s / 3600:+g}.")
    return sentences


def digest_sections(digest: Digest, remarks: Sequence[str]) -> Iterator[Section]:
    """Yield the sections for one recording or log. `remarks` are the warnings from reading it."""
    assert digest.first is not None
    assert digest.last is not None
    origin, outcome = digest.last.origin, digest.review.outcome()
    ranked = sorted(digest.series.values(), key=lambda series: series.interest, reverse=True)
    introduction = _introduction(digest.first, digest.last, digest.scope.targets_in(digest.last))
    sentences = [*introduction, *remarks, *(f"{each}." for each in other_findings(outcome))]
    if len(ranked) > MAX_CHARTED_DEVICES:
        sentences.append(f"{len(ranked) - MAX_CHARTED_DEVICES} quieter devices are not charted.")
    yield Section(digest.name, level=2, banner=banner_of(outcome), sentences=sentences)
    if outcome.episodes:
        yield _episodes_section(outcome.episodes, outcome.episodes_left_out, origin)
        yield from _blame_sections(outcome.episodes, origin)
    for series in ranked[:MAX_CHARTED_DEVICES]:
        yield _device_section(series, outcome.episodes, origin)
    yield from _load_sections(digest)
    if outcome.slowest_fsyncs:
        yield Section("Slowest fsyncs", tables=[_fsync_table(outcome.slowest_fsyncs, origin)])
    if digest.processes:
        yield Section("Top processes", tables=[_process_table(digest)])
    if digest.notes:
        rows = [[times.utc(entry.onset, origin), describe_entry(entry)] for entry in digest.notes]
        yield Section("Notes", tables=[Table(["time", "note"], rows)])


def _comparison_section(first: tuple[str, SuiteResult], second: tuple[str, SuiteResult]) -> Section:
    (first_name, one), (second_name, other) = first, second
    found = comparison.differences(one, other)
    rows = [
        [each.run, each.figure, *each.values, comparison.describe_change(each)]
        for each in found
        if each.is_beyond_noise
    ]
    return Section(
        f"What differs between {first_name} and {second_name}",
        banner=Banner("compared", comparison.comparison_headline(found, second_name), "unknown"),
        sentences=comparison.comparison_sentences(found, one, other),
        tables=[Table(["run", "figure", first_name, second_name, "change"], rows)] if rows else [],
    )


def _verdict_section(name: str, result: SuiteResult) -> Section:
    (first, *checks), (main, _) = suites.headline(result), suites.conclusions(result)
    state, _, sentence = first.partition(": ")
    style = {"PASS": "ok", "FAIL": "critical"}.get(state, "unknown")
    return Section(name, banner=Banner(state, sentence, style), sentences=[*checks, *main])


def suite_sections(results: Sequence[tuple[str, SuiteResult]]) -> Iterator[Section]:
    """Yield the sections for benchmark results: verdicts, differences from the first result, tables and charts."""
    for suite in dict.fromkeys(result.suite for _, result in results):
        same = [(name, result) for name, result in results if result.suite == suite]
        yield Section(f"Suite {suite}", 2)
        yield from (_verdict_section(*each) for each in same)
        yield from (_comparison_section(same[0], each) for each in same[1:])
        for name, result in same:
            sentences = [f"{suites.describe_machine(result)}.", *suites.conclusions(result)[1]]
            yield Section(f"All runs of {name}", sentences=sentences, tables=suites.tables(result))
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
            yield Section(run.name, images=[("IOPS and latency over time, and a histogram", figures.run_charts(named))])


def render_page(sections: Iterator[Section], on_section: Callable[[str], None]) -> str:
    """Return the page's HTML. Call `on_section` with each heading as the section is built, to show progress."""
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
