"""Each scenario is staged, recorded and scored like an entry of the corpus. --save-corpus also keeps it there."""

import json

import pytest

from tests.corpus import entries
from tests.corpus.scoring import score
from tests.real import next_steps  # noqa: F401 (it registers more scenarios)
from tests.real.scenarios import SCENARIOS, VICTIMS
from tests.support.needs import need_tracing
from tests.support.running import replayed
from tests.support.stage import staged

# One for each collector that the corpus depends on: the trace, the process scans, cgroups, blocked tasks and
# the means of limiting I/O.
SELECTED = ("buffered_writer_ext4", "short_lived_untraced", "throttled_libaio", "frozen", "capped_reader_traced")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.selected] if name in SELECTED else []) for name in SCENARIOS]
)
def test_scenario(name, pytestconfig):
    need_tracing()
    play, disk, arguments = SCENARIOS[name]
    with staged(**disk) as stage:
        play(stage, *arguments)
        stage.stop_watching()
        recording, shown = stage.recording.read_bytes(), stage.samples()
    samples = entries.only_the_stage(entries.samples_in(recording))
    truth = entries.truth_of(" ".join(play.__doc__.split()), stage.phases, VICTIMS, samples)
    if pytestconfig.getoption("--save-corpus"):
        entries.save(name, samples, truth)
    assert score(samples, truth).faults == []

    def verdicts(samples):
        return [json.dumps(sample["problems"]) for sample in samples]

    assert verdicts(replayed(recording, show_all=False))[: len(shown) - 1] == verdicts(shown)[:-1]
