"""`iosat demo [SCENARIO]`."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace

from iotop_sat.cli import console, output_mode
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo.scenarios import FREE_PLAY, SCENARIOS
from iotop_sat.sources.demo.source import DemoSource


def run(options: Namespace) -> int:
    scope, chosen = Scope(show_all=options.all), SCENARIOS.get(options.scenario)
    with contextlib.suppress(console.Interrupted):
        if output_mode.wants_screen(options):
            with contextlib.closing(DemoSource(chosen or [FREE_PLAY], scope)) as source:
                source.first_interval_s = output_mode.FIRST_INTERVAL_S
                source.start()
                output_mode.show_screen(source, options)
            return 0
        format_one = output_mode.formatter(options, scope)
        for snapshot in DemoSource(chosen or [step for steps in SCENARIOS.values() for step in steps], scope).play():
            sys.stdout.write(format_one(snapshot))
            sys.stdout.flush()
            if sys.stdout.isatty():  # a person reads at the simulation's pace; a program need not wait
                time.sleep(1)
    return 0
