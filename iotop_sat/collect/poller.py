"""The sampler's interface to poll tasks: it schedules them in a child and collects results without ever blocking."""

from __future__ import annotations

import itertools
import os
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send, pipe, process_state
from iotop_sat.base.resource_limits import out_of_resources
from iotop_sat.collect.poll_tasks import Heartbeat, PollTask, Schedule

HUNG_AFTER_S = 1.4  # a hang is detected within 2 samples; a read from a working device takes microseconds
RETRY_S = 30
MAX_HUNG = 4  # each hung task leaves a process behind; at this many with one function, all its tasks pause


class _Worker:
    """One child process that runs poll tasks, and the pipe that sends it new sets of tasks."""

    def __init__(self, poll_tasks: dict[int, PollTask], answers: dict[int, Any]) -> None:
        try:
            self.poll_tasks, self._heartbeat = poll_tasks, Heartbeat()
        except OSError as error:
            raise out_of_resources(error) from None
        read_fd, self._write_fd = pipe()

        def work(send: Send) -> None:
            Schedule(poll_tasks, answers, self._heartbeat).run(os.fdopen(read_fd, "rb", buffering=0), send)

        try:
            self.child = Child(work, keep_fds=(read_fd,), stoppable=False)
        except OutOfResourcesError:
            os.close(self._write_fd)
            raise
        finally:
            os.close(read_fd)
        os.set_blocking(self._write_fd, False)

    def set_tasks(self, poll_tasks: dict[int, PollTask]) -> bool:
        """Replace the child's set of tasks. Return False if the message could not be written in full."""
        self.poll_tasks, message = poll_tasks, pickle.dumps(poll_tasks)
        try:
            return os.write(self._write_fd, message) == len(message)
        except OSError:
            return False

    def hung_task_number(self) -> int | None:
        """Return the number of the task that the child is hung on, or None if the child is not hung."""
        number, began_s = self._heartbeat.read()
        if not number or time.monotonic() - began_s < HUNG_AFTER_S:
            return None
        # A runnable child is not hung: it is only waiting for CPU time.
        return None if process_state(self.child.pid) == "R" else number

    def stop(self, grace_s: float = 0.0) -> None:
        self.child.kill()
        self.child.close(grace_s)
        os.close(self._write_fd)


class _HungTask(NamedTuple):
    child: Child
    retry_s: float


class Poller:
    """Manages the child process that runs the poll tasks, and keeps each task's latest result.

    For each sample, call `listen`, then `ask` for every task that is needed, then `dispatch`. A child that hangs is
    abandoned, and a new child continues without the hung task. That task keeps its last result.
    """

    def __init__(self, notify: Callable[[str], None], on_shortage: Callable[[str], None]) -> None:
        self._notify, self._on_shortage = notify, on_shortage
        self._numbers: dict[PollTask, int] = {}
        self._next_numbers = itertools.count(1)
        self._requested: dict[PollTask, int] = {}
        self._answers: dict[int, Any] = {}
        self._hung: dict[PollTask, _HungTask] = {}
        self._worker: _Worker | None = None
        self._start_after_s = 0.0

    def listen(self) -> None:
        """Collect the results that have arrived, and abandon the child if it has hung or failed."""
        if self._worker is None:
            return
        try:
            while True:
                number, answer = self._worker.child.receive(0)
                self._answers[number] = answer
        except TimeoutError:
            if number := self._worker.hung_task_number():
                self._abandon(self._worker, number)
        except (EOFError, IosatError) as error:
            self._fail(str(error) or "its process was killed")

    def ask(self, poll_task: PollTask) -> Any:
        """Return the task's latest result, or None if there is none. The task runs while every sample requests it."""
        number = self._requested[poll_task] = (
            self._numbers.get(poll_task) or self._requested.get(poll_task) or next(self._next_numbers)
        )
        return self._answers.get(number)

    def dispatch(self) -> None:
        """Send the tasks requested since the last dispatch to the child, starting a new child if necessary."""
        requested, self._requested = self._requested, {}
        if requested == self._numbers and self._worker and not self._hung:
            return
        self._numbers = requested
        self._answers = {number: self._answers[number] for number in requested.values() if number in self._answers}
        poll_tasks = self._runnable()
        if self._worker and poll_tasks != self._worker.poll_tasks and not self._worker.set_tasks(poll_tasks):
            self.close(grace_s=0)
        if self._worker is None and poll_tasks and time.monotonic() >= self._start_after_s:
            try:
                self._worker = _Worker(poll_tasks, self._answers)
            except OutOfResourcesError as error:
                self._on_shortage(str(error))
                self._back_off()

    def close(self, grace_s: float = 0.05) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop(grace_s)

    def _runnable(self) -> dict[int, PollTask]:
        """Return the requested tasks that may run. A hung task is retried after RETRY_S, once its child has exited."""
        now_s = time.monotonic()
        self._hung = {
            poll_task: hung
            for poll_task, hung in self._hung.items()
            if now_s < hung.retry_s or not hung.child.has_ended()
        }
        hung_functions = [poll_task.function for poll_task in self._hung]
        return {
            number: poll_task
            for poll_task, number in self._numbers.items()
            if poll_task not in self._hung and hung_functions.count(poll_task.function) < MAX_HUNG
        }

    def _abandon(self, worker: _Worker, number: int) -> None:
        if poll_task := worker.poll_tasks.get(number):
            self._hung[poll_task] = _HungTask(worker.child, retry_s=time.monotonic() + RETRY_S)
        self.close(grace_s=0)

    def _fail(self, why: str) -> None:
        if not self._start_after_s:
            self._notify(f"only disk counters are being read, so failures and full filesystems may be missed: {why}")
        self._back_off()

    def _back_off(self) -> None:
        """Discard all results, stop the child, and start no other for RETRY_S."""
        self._answers, self._start_after_s = {}, time.monotonic() + RETRY_S
        self.close(grace_s=0)
