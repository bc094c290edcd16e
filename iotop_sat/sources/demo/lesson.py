"""The whole lesson: the guided scenarios, the quiz and its score, and free play."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.data.slides import Slide
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo import quiz
from iotop_sat.sources.demo.hardware import NVME
from iotop_sat.sources.demo.scenarios import FREE_PLAY, SCENARIOS, Step, readers
from iotop_sat.sources.demo.source import SETTLING_S, DemoSource

CHAPTERS = {
    "util": "100% util is not saturation",
    "knee": "Queues and the knee",
    "tail": "The mean hides the tail",
    "neighbour": "A noisy neighbour",
    "hidden": "A hidden writer",
    "stall": "A stalled disk",
    "failing": "A failing disk",
    "fsync": "The cost of a commit",
    "quiz": "Quiz",
    "free": "Try it yourself",
}
_SCORE = Step("", NVME, readers(1), is_quiz=True)


class _Scene(NamedTuple):
    """Steps that run on one simulated host. The quiz has a scene for each case, and other chapters have only one."""

    chapter: str
    steps: Sequence[Step]


class Lesson(DemoSource):
    """Runs one scene after another, and keeps the quiz's score."""

    chapters = tuple(CHAPTERS.values())

    def __init__(
        self, first: str | None, seed: int | None = None, scope: Scope | None = None, started_s: float | None = None
    ) -> None:
        """Start at the chapter called `first`, or else at the menu."""
        self._cases = quiz.cases(seed)
        self._scenes = [_Scene(name, SCENARIOS[name]) for name in CHAPTERS if name in SCENARIOS]
        self._scenes += [*(_Scene("quiz", steps) for steps in (*self._cases, [_SCORE])), _Scene("free", [FREE_PLAY])]
        self._answers: dict[int, str | None] = {}  # by case; None if the user skipped it
        super().__init__([FREE_PLAY], scope, started_s)
        self.has_steps, self.begins_with_menu = True, first is None
        self.open_chapter(list(CHAPTERS).index(first) if first else 0)

    def open_chapter(self, index: int) -> None:
        name = list(CHAPTERS)[index]
        self._open(next(at for at, scene in enumerate(self._scenes) if scene.chapter == name))

    def slide(self) -> Slide:
        with self._lock:
            slide, case = super().slide(), self._case
            chapter = f"{self.chapter + 1}. {self.chapters[self.chapter]}"
            if self._step is _SCORE:
                return slide._replace(title=f"{chapter}: your score", narration=self._final_score(), kernel_log=None)
            if case is None:
                return slide._replace(title=f"{chapter}: {slide.title}")
            score = f", {self._right_answers} right so far" if self._answers else ""
            slide = slide._replace(title=f"{chapter}: case {case + 1} of {len(self._cases)}{score}")
            if slide.is_question:
                return slide._replace(choices=quiz.CHOICES)
            given = self._answers[case]
            mark = "Right. " if given == self._step.answer else f"No, it is not {given}. " if given else ""
            return slide._replace(narration=mark + slide.narration)

    def answer(self, index: int) -> None:
        with self._lock:
            if self._case is not None and self._step.is_question and index < len(quiz.CHOICES):
                self._answers[self._case] = quiz.CHOICES[index]
                super().next_step()

    def next_step(self) -> None:
        with self._lock:
            if self._case is not None:
                self._answers.setdefault(self._case, None)
            if self._index + 1 < len(self._steps):
                super().next_step()
            elif self._scene + 1 < len(self._scenes):
                self._open(self._scene + 1)

    def previous_step(self) -> None:
        """Go back a step, or to the start of the chapter before. There is no way back in the quiz, or into it."""
        with self._lock:
            if self._step.is_quiz:
                return
            if self._index == 0 and self._step is self._steps[0] and 0 < self.chapter < len(CHAPTERS) - 1:
                self.open_chapter(self.chapter - 1)
            else:
                super().previous_step()

    @property
    def _case(self) -> int | None:
        return next((index for index, steps in enumerate(self._cases) if steps is self._steps), None)

    @property
    def _right_answers(self) -> int:
        return sum(given == self._cases[case][-1].answer for case, given in self._answers.items())

    def _final_score(self) -> str:
        right = (steps[-1].answer or "" for steps in self._cases)
        missed = dict.fromkeys(answer for case, answer in enumerate(right) if self._answers.get(case) != answer)
        review = f" Look again at what these disks are like: {', '.join(missed)}." if missed else ""
        return f"The quiz is over. You got {self._right_answers} of {len(self._cases)} right.{review}"

    def _open(self, index: int) -> None:
        with self._lock:
            self._scene, scene = index, self._scenes[index]
            self.chapter = list(CHAPTERS).index(scene.chapter)
            self._load(scene.steps)
            if self._case == 0:
                self._answers.clear()
            if self._case is not None:  # the healthy start of a case is only there for the charts
                self._finish_step()
            self._fast_forward(min(self._step.seconds, SETTLING_S))
