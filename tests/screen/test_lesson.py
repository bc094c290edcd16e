"""The demo, as a teacher drives it. docs/teaching.md is run row by row, and what it quotes must be on the screen."""

import re
import time
from pathlib import Path

import pytest

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo import quiz
from iotop_sat.sources.demo.scenarios import SCENARIOS
from iotop_sat.ui.controller import Controller
from tests.screen.conftest import Stepped, text_of

LESSON = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
VERDICTS = re.compile(
    r"SATURATED|STALLED|FAILING|SLOW|\bOK\b|Cause:|CAUSING|WAITING|▲[a-z]|is saturated|not the problem"
)


class Teacher:
    def __init__(self, scenario, seed=1):
        rounds = quiz.rounds(seed)
        self.source = Stepped(next(rounds), later_rounds=rounds) if scenario == "quiz" else Stepped(SCENARIOS[scenario])
        self.controller = Controller(self.source.run(1), lambda text: None)

    def after(self, *keys, seconds=0):
        for key in keys:
            text_of(self.controller)
            self.controller.press(key.lower(), time.monotonic())
        self.source.run(seconds)
        return text_of(self.controller)


def rows_by_scenario():
    """Return the lesson table as {scenario: [(keys to press, texts in backticks), ...]}."""
    found = {}
    for row in re.search(r"\| Minutes .*\n.*\n((?:\|.*\n)+)", LESSON)[1].splitlines():
        _, scenario, keys, description = (cell.strip() for cell in row.strip("|").split("|"))
        rows = found.setdefault(scenario.strip("`"), []) if scenario else next(reversed(found.values()))
        rows.append((keys.split(), re.findall(r"`([^`]+)`", description)))
    return found


def test_the_lesson_has_every_scenario():
    assert set(rows_by_scenario()) == {*SCENARIOS, "quiz"}


@pytest.mark.parametrize(("scenario", "rows"), rows_by_scenario().items(), ids=rows_by_scenario())
def test_the_text_quoted_in_each_lesson_row_is_on_the_screen(scenario, rows):
    teacher = Teacher(scenario)
    for keys, quotes in rows:
        assert quotes
        for shown in (teacher.after(*keys), teacher.after(seconds=10)):
            assert [each for each in quotes if each not in shown and each not in " ".join(shown.split())] == [], shown
            assert "…" not in shown or keys[-1] == "w"


@pytest.mark.parametrize("scenario", [*SCENARIOS, "quiz"])
def test_each_scenario_asks_a_question_and_hides_the_verdict_on_every_page(scenario):
    teacher = Teacher(scenario)
    if not teacher.source.slide().is_question:
        teacher.after("enter")
    assert "?" in teacher.source.slide().narration
    for key in ("escape", "e", "w", "v", "l", "c"):
        assert not VERDICTS.search(teacher.after(key, seconds=2))
    assert re.search(
        r"^ (IDLE|OK|BUSY|SLOW|SATURATED|STALLED|FAILING)  ", teacher.after("escape", "enter"), re.MULTILINE
    )


def test_a_step_does_not_advance_by_itself_and_space_freezes_the_simulation():
    teacher = Teacher("stall")
    assert "Step 1 of 4" in teacher.after(seconds=40)
    stopped = teacher.after(" ")
    assert "STOPPED" in stopped
    assert teacher.after(seconds=5) == stopped
    assert teacher.after(" ", seconds=1)[:24] != stopped[:24]


def test_p95_has_grown_more_than_the_mean_as_soon_as_the_caption_says_so():
    teacher = Teacher("tail")
    teacher.after("enter", "enter")
    first, _, last = teacher.source.slide().results
    assert last.p95_ms / first.p95_ms > 1.5 * last.latency_ms / first.latency_ms > 4.5


def test_keys_cannot_change_the_workload_or_device_in_the_quiz():
    teacher = Teacher("quiz")
    assert teacher.after("enter") == teacher.after("+", "-", "d")


def test_a_sweep_starts_and_stops_even_if_the_simulation_was_stopped():
    teacher = Teacher("util")
    assert "depth 4" in teacher.after(" ", "s", "enter", seconds=5)
    teacher.after(" ", "escape", seconds=1)
    assert teacher.source.loads.running is None


def test_backspace_restores_an_earlier_step_and_its_results():
    shown = Teacher("neighbour").after("enter", "enter", "enter", "backspace")
    assert "Step 3 of 4" in shown
    assert "Cause: backup_job" in shown
    teacher = Teacher("knee")
    assert "◀ the knee" in teacher.after(*["enter"] * 4, seconds=2)
    back = teacher.after(*["backspace"] * 3)
    assert (" OK " in back, len(teacher.source.slide().results)) == (True, 2)
    assert "Step 2 of 5" in teacher.after("+", "backspace")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_each_quiz_answer_agrees_with_the_verdict_and_the_culprit(seed):
    openings = {
        "The disk is healthy": "ok",
        "Saturated": "saturated",
        "The device is slow": "slow",
        "Stalled": "stalled",
    }
    openings["Failing"] = "failing"
    teacher, answers = Teacher("quiz", seed), set()
    for _ in range(7):
        teacher.after("enter", "enter")
        answer, found = teacher.source.slide().narration, assess(teacher.source.history.latest, Scope())
        assert [state for opening, state in openings.items() if answer.startswith(opening)] == [found.state.word]
        assert [each.name for each in found.causing if each.name != "app"] == re.findall(r"by (\w+)", answer)
        assert not found.causing or found.state.word == "saturated"
        answers.add(answer)
        teacher.after("enter")
    assert len(answers) == 7
