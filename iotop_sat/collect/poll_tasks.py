"""Poll tasks, which are periodic reads that may hang on a failing device, and their schedule in a child process."""

from __future__ import annotations

import dataclasses
import inspect
import mmap
import pickle
import select
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from typing import IO, Any, NamedTuple

from iotop_sat.base import isolation


class PollTask(NamedTuple):
    """A read to repeat in the poller's child process: `function(*arguments)` is called every `period_s`.

    If the call returns a generator, the generator is advanced once per period instead. When it finishes, its last value
    remains the result.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    period_s: float = 1.0
    is_debounced: bool = False  # debounce: after None, report a result only if a second read also returns one
    cpu_share: float = 0.01  # CPU limit for all tasks with this function together; above it they run less often


class Heartbeat:
    """Shared memory in which the child records the task that it is running, so the parent can see which one hung."""

    _LAYOUT = struct.Struct("=Qd")

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, self._LAYOUT.size)

    def write(self, number: int, began_s: float) -> None:
        """Record that task `number` started at `began_s`. Number 0 means that no task is running."""
        self._LAYOUT.pack_into(self._memory, 0, number, began_s)

    def read(self) -> tuple[int, float]:
        return self._LAYOUT.unpack_from(self._memory)


CONFIRM_DELAY_S = 0.6  # delay of the debouncing read; LVM suspends a volume for less than this to change it
# A task first runs just after a sample. Its second run is early by this share of a period, so that later results
# arrive just before a sample.
LEAD_SHARE = 0.15
COALESCE_S = 0.05  # tasks that are due within this time of each other run in one wakeup
WARM_UP_S = 3.5  # a generator restarted in a new child needs this long to rebuild its state


@dataclasses.dataclass
class _ScheduledTask:
    poll_task: PollTask
    answer: Any = None  # the last result sent to the parent
    last_yielded: Any = None
    due_s: float = 0.0
    is_unconfirmed: bool = False
    generator: Generator[Any, None, None] | None = None
    keep_until_s: float = 0.0  # until this time, the result inherited from the previous child is kept

    def run_once(self) -> Any:
        """Run the task once and return its result, or None if a file that it reads is missing or malformed."""
        try:
            if self.generator is None:
                result = self.poll_task.function(*self.poll_task.arguments)
                if not isinstance(result, Generator):
                    return result
                self.generator = result
            self.last_yielded = next(self.generator)
            return self.last_yielded
        except StopIteration:
            self.due_s, self.keep_until_s = float("inf"), 0.0
            return self.last_yielded
        except (OSError, ValueError, LookupError):
            self.generator = None
            return None

    def plan_next(self, now_s: float, min_period_s: float) -> None:
        """Set when the task is next due. `min_period_s` lengthens the period to keep within the CPU limit."""
        period_s = max(self.poll_task.period_s, min_period_s)
        if self.is_unconfirmed:
            self.due_s = now_s + CONFIRM_DELAY_S
        elif self.due_s == 0:
            self.due_s = now_s + period_s * (1 - LEAD_SHARE)
        else:
            self.due_s = max(self.due_s + period_s, now_s + period_s / 2)


class Schedule:
    """Runs the poll tasks in the child process, and sends (task number, result) whenever a result changes."""

    def __init__(self, poll_tasks: Mapping[int, PollTask], answers: Mapping[int, Any], heartbeat: Heartbeat) -> None:
        self._scheduled = {
            number: _ScheduledTask(poll_task, answers.get(number)) for number, poll_task in poll_tasks.items()
        }
        for task in self._scheduled.values():
            if task.answer and inspect.isgeneratorfunction(task.poll_task.function):
                task.keep_until_s = time.monotonic() + WARM_UP_S
        self._heartbeat = heartbeat

    def run(self, task_pipe: IO[bytes], send: isolation.Send) -> None:
        """Run tasks until `task_pipe` is closed. Each message on that pipe replaces the whole set of tasks."""
        poll = select.poll()
        poll.register(task_pipe, select.POLLIN)
        while True:
            self._run_due_tasks(send)
            wait_s = min((task.due_s for task in self._scheduled.values()), default=float("inf")) - time.monotonic()
            if poll.poll(None if wait_s == float("inf") else max(0.0, 1000 * wait_s)):
                try:
                    poll_tasks = pickle.load(task_pipe)
                except EOFError:
                    return
                self._scheduled = {
                    number: self._scheduled.get(number) or _ScheduledTask(each) for number, each in poll_tasks.items()
                }

    def _run_due_tasks(self, send: isolation.Send) -> None:
        now_s = time.monotonic()
        due = {number: task for number, task in self._scheduled.items() if task.due_s <= now_s + COALESCE_S}
        spent_s: defaultdict[object, float] = defaultdict(float)
        for number, task in due.items():
            cpu_s = time.process_time()
            self._heartbeat.write(number, time.monotonic())
            answer = task.run_once()
            self._heartbeat.write(0, 0)
            if task.due_s:  # the first run is not counted, because it includes one-time setup
                spent_s[task.poll_task.function] += time.process_time() - cpu_s
            is_onset = answer is not None and task.answer is None
            task.is_unconfirmed = task.poll_task.is_debounced and is_onset and not task.is_unconfirmed
            if answer != task.answer and not task.is_unconfirmed and now_s >= task.keep_until_s:
                task.answer = answer
                send((number, answer))
        for task in due.values():
            task.plan_next(now_s, min_period_s=spent_s[task.poll_task.function] / task.poll_task.cpu_share)
