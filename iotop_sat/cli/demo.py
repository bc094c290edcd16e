"""`iosat demo [SCENARIO]`: the lesson, which runs the monitor on simulated disks."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace

from iotop_sat.cli import console, output_mode
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo import quiz
from iotop_sat.sources.demo.lesson import Lesson
from iotop_sat.sources.demo.scenarios import SCENARIOS, Step
from iotop_sat.sources.demo.source import DemoSource


def _steps_to_print(options: Namespace) -> list[Step]:
    if options.scenario == "quiz":
        return quiz.cases(options.seed)[0]
    return SCENARIOS.get(options.scenario) or [step for steps in SCENARIOS.values() for step in steps]


def run(options: Namespace) -> int:
    scope = Scope(show_all=options.all)
    with contextlib.suppress(console.Interrupted):
        if output_mode.wants_screen(options):
            with contextlib.closing(Lesson(options.scenario, options.seed, scope)) as source:
                source.first_interval_s = output_mode.FIRST_INTERVAL_S
                source.start()
                output_mode.show_screen(source, options)
            return 0
        format_snapshot = output_mode.formatter(options, scope)
        for snapshot in DemoSource(_steps_to_print(options), scope).play():
            sys.stdout.write(format_snapshot(snapshot))
            sys.stdout.flush()
            if sys.stdout.isatty():  # play in real time for a person, and at full speed into a pipe
                time.sleep(1)
    return 0
