"""The demo, as a teacher drives it. docs/teaching.md is run row by row, and what it quotes must be on the screen."""

import re
import time
from pathlib import Path

import pytest

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo.lesson import CHAPTERS
from iotop_sat.sources.demo.scenarios import SCENARIOS
from iotop_sat.ui.controller import Controller
from tests.screen.conftest import SteppedLesson, text_of

LESSON = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
VERDICTS = re.compile(
    r"SATURATED|STALLED|FAILING|SLOW|\bOK\b|Cause  |CAUSING|WAITING|▲[a-z]|is saturated|not the problem"
)


class Teacher:
    def __init__(self, chapter, seed=1):
        self.source = SteppedLesson(chapter, seed)
        self.controller = Controller(self.source)

    def after(self, *keys, seconds=0):
        for key in keys:
            text_of(self.controller)
            self.controller.press(key.lower() if len(key) > 1 else key, time.monotonic())
        self.source.run(seconds)
        return text_of(self.controller)


def rows_by_chapter():
    """Return the lesson's script as {chapter: [(keys to press, texts in backticks), ...]}."""
    found = {}
    for row in re.search(r"\| Chapter .*\n.*\n((?:\|.*\n)+)", LESSON)[1].splitlines():
        chapter, keys, description = (cell.strip() for cell in row.strip("|").split("|"))
        rows = found.setdefault(chapter.split("`")[1], []) if chapter else next(reversed(found.values()))
        rows.append((keys.split(), re.findall(r"`([^`]+)`", description)))
    return found


def test_the_script_has_every_chapter_in_order():
    assert list(rows_by_chapter()) == [*CHAPTERS][:-1]


@pytest.mark.parametrize(("chapter", "rows"), rows_by_chapter().items(), ids=rows_by_chapter())
def test_the_text_quoted_in_each_row_of_the_script_is_on_the_screen(chapter, rows):
    teacher = Teacher(chapter)
    for keys, quotes in rows:
        assert quotes
        for shown in (teacher.after(*keys), teacher.after(seconds=10)):
            assert [each for each in quotes if each not in shown and each not in " ".join(shown.split())] == [], shown


def test_enter_alone_leads_from_the_menu_through_every_chapter():
    teacher, seen = Teacher(None), []
    assert "Try it yourself" in teacher.after()
    while teacher.source.chapter < len(CHAPTERS) - 1:
        teacher.after("enter")
        seen.append(teacher.source.chapter)
    assert sorted(set(seen)) == list(range(len(CHAPTERS)))
    assert "2. Queues and the knee: step 1" in teacher.after("M", "2")
    assert "1. 100% util is not saturation: step 1" in teacher.after("backspace")


@pytest.mark.parametrize("chapter", [*SCENARIOS, "quiz"])
def test_the_projector_shows_only_the_caption_and_the_picture(chapter):
    teacher = Teacher(chapter)
    teacher.after("enter", "P")
    for width, height in ((80, 24), (100, 30), (200, 60)):
        rows = teacher.controller.frame(width, height).rows
        caption, *others = (panel.name for row in rows for panel in row.panels)
        assert (caption, sum(row.height for row in rows)) == ("caption", height - 2)
        assert {"picture", "latency"} & {*others}
        assert {*others} <= {"verdict", "picture", "results", "latency", "small-figures"}


@pytest.mark.parametrize("chapter", [*SCENARIOS, "quiz"])
def test_each_chapter_asks_a_question_and_hides_the_verdict_on_every_page(chapter):
    teacher = Teacher(chapter)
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
    assert "step 1 of 4" in teacher.after(seconds=40)
    stopped = teacher.after(" ")
    assert "STOPPED" in stopped
    assert teacher.after(seconds=5) == stopped
    assert teacher.after(" ", seconds=1)[:24] != stopped[:24]


def test_p95_has_grown_more_than_the_mean_as_soon_as_the_caption_says_so():
    teacher = Teacher("tail")
    teacher.after("enter", "enter")
    first, _, last = teacher.source.slide().results
    assert last.p95_ms / first.p95_ms > 1.5 * last.latency_ms / first.latency_ms > 4.5


def test_a_question_about_a_stall_shows_the_requests_in_flight():
    assert re.search(r"in flight +2 ", Teacher("stall").after("enter"))


def test_failed_requests_do_not_become_the_baseline():
    baselines = [
        re.search(r"┄ baseline (\d+)", Teacher("failing").after(*keys, seconds=20))[1] for keys in ((), ("enter",))
    ]
    assert int(baselines[1]) == pytest.approx(int(baselines[0]), rel=0.1)


def test_keys_cannot_change_the_workload_or_device_in_the_quiz():
    teacher = Teacher("quiz")
    assert teacher.after() == teacher.after("+", "-", "d")


def test_a_sweep_starts_and_stops_even_if_the_simulation_was_stopped():
    teacher = Teacher("util")
    assert "depth 4" in teacher.after(" ", "s", "enter", seconds=5)
    teacher.after(" ", "escape", seconds=1)
    assert teacher.source.loads.running is None


def test_backspace_restores_an_earlier_step_and_its_results():
    shown = Teacher("neighbour").after("enter", "enter", "enter", "backspace")
    assert "step 3 of 4" in shown
    assert "CAUSING backup_job" in shown
    teacher = Teacher("knee")
    assert "◀ the knee" in teacher.after(*["enter"] * 4, seconds=2)
    back = teacher.after(*["backspace"] * 3)
    assert (" OK " in back, len(teacher.source.slide().results)) == (True, 2)
    assert "step 2 of 5" in teacher.after("+", "backspace")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_each_quiz_answer_agrees_with_the_verdict_and_the_score_counts_them(seed):
    teacher, explanations, right = Teacher("quiz", seed), set(), 0
    for case in range(1, 8):
        question = teacher.after()
        assert f"case {case} of 7" in question
        assert " traced" in question.splitlines()[0]
        teacher.after("2")
        explanation, found = teacher.source.slide().narration, assess(teacher.source.history.latest, Scope())
        state = found.state.word.replace("ok", "healthy")
        mark = "Right." if state == "saturated" else "No, it is not saturated."
        assert explanation.startswith(f"{mark} The disk is {state}. ")
        assert all(each.name in explanation for each in found.causing if each.name != "app")
        assert not found.causing or state == "saturated"
        teacher.after("1")  # a second answer changes nothing
        assert teacher.source.slide().narration == explanation
        explanations.add(explanation)
        right += state == "saturated"
        teacher.after("enter")
    assert (len(explanations), right) == (7, 3)
    assert "The quiz is over. You got 3 of 7 right" in teacher.after()
    assert "right so far" not in teacher.after("M", "9")
