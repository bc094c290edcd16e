"""The sampler's side of the errands: it asks, takes whatever has been answered, and never waits."""

from __future__ import annotations

import itertools
import os
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send, pipe, state_of
from iotop_sat.base.resource_limits import out_of_resources
from iotop_sat.collect.poll_tasks import Heartbeat, PollTask, Schedule

HUNG_AFTER_S = 1.4  # two samples; a read from a working device takes microseconds
RETRY_S = 30
MAX_HUNG = 4  # errands of one kind, each of which holds a process. Then that whole kind waits


class _Worker:
    """One child, and the pipe that takes it new orders."""

    def __init__(self, poll_tasks: dict[int, PollTask], answers: dict[int, Any]) -> None:
        try:
            self.poll_tasks, self._heartbeat = poll_tasks, Heartbeat()
        except OSError as error:
            raise out_of_resources(error) from None
        orders, self._orders = pipe()

        def work(send: Send) -> None:
            Schedule(poll_tasks, answers, self._heartbeat).run(os.fdopen(orders, "rb", buffering=0), send)

        try:
            self.child = Child(work, keep_fds=(orders,), stoppable=False)
        except OutOfResourcesError:
            os.close(self._orders)
            raise
        finally:
            os.close(orders)
        os.set_blocking(self._orders, False)

    def take_on(self, poll_tasks: dict[int, PollTask]) -> bool:
        """False if the order did not get through whole."""
        self.poll_tasks, order = poll_tasks, pickle.dumps(poll_tasks)
        try:
            return os.write(self._orders, order) == len(order)
        except OSError:
            return False

    def hung_on(self) -> int | None:
        number, began_s = self._heartbeat.read()
        if not number or time.monotonic() - began_s < HUNG_AFTER_S:
            return None
        return None if state_of(self.child.pid) == "R" else number  # one that is only short of CPU will get there

    def dismiss(self, grace_s: float = 0.0) -> None:
        self.child.kill()
        self.child.close(grace_s)
        os.close(self._orders)


class _Hung(NamedTuple):
    child: Child
    retry_s: float


class Poller:
    """Owns the child that runs the errands, and their last answers.

    For each frame: `listen`, then `ask` for all that is wanted, then `dispatch`. A child that hangs is left behind,
    and a new one goes on without that errand, whose last answer stands.
    """

    def __init__(self, tell: Callable[[str], None], on_shortage: Callable[[str], None]) -> None:
        self._tell, self._on_shortage = tell, on_shortage
        self._numbers: dict[PollTask, int] = {}
        self._next_numbers = itertools.count(1)
        self._asked: dict[PollTask, int] = {}
        self._answers: dict[int, Any] = {}
        self._hung: dict[PollTask, _Hung] = {}
        self._worker: _Worker | None = None
        self._start_after_s = 0.0

    def listen(self) -> None:
        if self._worker is None:
            return
        try:
            while True:
                number, answer = self._worker.child.receive(0)
                self._answers[number] = answer
        except TimeoutError:
            if number := self._worker.hung_on():
                self._leave_behind(self._worker, number)
        except (EOFError, IosatError) as error:
            self._fail(str(error) or "its process was killed")

    def ask(self, poll_task: PollTask) -> Any:
        """Its latest answer, or None while there is none. It is run for as long as each frame asks for it."""
        number = self._asked[poll_task] = (
            self._numbers.get(poll_task) or self._asked.get(poll_task) or next(self._next_numbers)
        )
        return self._answers.get(number)

    def dispatch(self) -> None:
        asked, self._asked = self._asked, {}
        if asked == self._numbers and self._worker and not self._hung:
            return
        self._numbers = asked
        self._answers = {number: self._answers[number] for number in asked.values() if number in self._answers}
        poll_tasks = self._runnable()
        if self._worker and poll_tasks != self._worker.poll_tasks and not self._worker.take_on(poll_tasks):
            self.close(grace_s=0)
        if self._worker is None and poll_tasks and time.monotonic() >= self._start_after_s:
            try:
                self._worker = _Worker(poll_tasks, self._answers)
            except OutOfResourcesError as error:
                self._on_shortage(str(error))
                self._rest()

    def close(self, grace_s: float = 0.05) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.dismiss(grace_s)

    def _runnable(self) -> dict[int, PollTask]:
        now_s = time.monotonic()
        self._hung = {
            poll_task: hung
            for poll_task, hung in self._hung.items()
            if now_s < hung.retry_s or not hung.child.has_ended()
        }
        looks = [poll_task.look for poll_task in self._hung]
        return {
            number: poll_task
            for poll_task, number in self._numbers.items()
            if poll_task not in self._hung and looks.count(poll_task.look) < MAX_HUNG
        }

    def _leave_behind(self, worker: _Worker, number: int) -> None:
        if poll_task := worker.poll_tasks.get(number):
            self._hung[poll_task] = _Hung(worker.child, retry_s=time.monotonic() + RETRY_S)
        self.close(grace_s=0)

    def _fail(self, why: str) -> None:
        if not self._start_after_s:
            self._tell(f"only the counters are being read, so failures and full filesystems may go unseen: {why}")
        self._rest()

    def _rest(self) -> None:
        self._answers, self._start_after_s = {}, time.monotonic() + RETRY_S
        self.close(grace_s=0)
