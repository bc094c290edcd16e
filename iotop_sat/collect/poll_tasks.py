"""Reads that may hang with a sick device, and the child process that keeps making them."""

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
    """`look(*arguments)` is called again and again. A generator is stepped instead, and its last answer stands."""

    look: Callable[..., Any]
    arguments: tuple[Any, ...]
    period_s: float = 1.0
    must_last: bool = False  # an answer that follows None counts only if the next is not None either
    cpu_share: float = 0.01  # the most that all the errands with this `look` may take; beyond it they come less often


class Heartbeat:
    """Shared memory in which the child notes what it is doing, as it can tell nobody once it hangs."""

    _LAYOUT = struct.Struct("=Qd")

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, self._LAYOUT.size)

    def write(self, number: int, began_s: float) -> None:
        """Number 0 is no errand."""
        self._LAYOUT.pack_into(self._memory, 0, number, began_s)

    def read(self) -> tuple[int, float]:
        return self._LAYOUT.unpack_from(self._memory)


SECOND_LOOK_S = 0.6  # LVM suspends a volume for less than this to change it
LEAD = 0.15  # of a period: errands are first asked at a sample, and their later answers should come just before one
TOGETHER_S = 0.05  # errands that are due this close to each other take one waking
CATCH_UP_S = 3.5  # in a new child, a generator takes this long to learn again what it knew in the last


@dataclasses.dataclass
class _ScheduledTask:
    poll_task: PollTask
    answer: Any = None
    found: Any = None  # by a generator's last step
    due_s: float = 0.0
    is_in_doubt: bool = False
    steps: Generator[Any, None, None] | None = None
    stands_until_s: float = 0.0  # an answer that it has inherited

    def look(self) -> Any:
        """A file that is gone or garbled gives no answer."""
        try:
            if self.steps is None:
                found = self.poll_task.look(*self.poll_task.arguments)
                if not isinstance(found, Generator):
                    return found
                self.steps = found
            self.found = next(self.steps)
            return self.found
        except StopIteration:
            self.due_s, self.stands_until_s = float("inf"), 0.0
            return self.found
        except (OSError, ValueError, LookupError):
            self.steps = None
            return None

    def plan_next(self, now_s: float, rest_s: float) -> None:
        period_s = max(self.poll_task.period_s, rest_s)
        if self.is_in_doubt:
            self.due_s = now_s + SECOND_LOOK_S
        elif self.due_s == 0:
            self.due_s = now_s + period_s * (1 - LEAD)
        else:
            self.due_s = max(self.due_s + period_s, now_s + period_s / 2)


class Schedule:
    """Owns the errands, in the child. It sends (number, answer) for each answer that has changed."""

    def __init__(self, poll_tasks: Mapping[int, PollTask], answers: Mapping[int, Any], heartbeat: Heartbeat) -> None:
        self._scheduled = {
            number: _ScheduledTask(poll_task, answers.get(number)) for number, poll_task in poll_tasks.items()
        }
        for duty in self._scheduled.values():
            if duty.answer and inspect.isgeneratorfunction(duty.poll_task.look):
                duty.stands_until_s = time.monotonic() + CATCH_UP_S
        self._heartbeat = heartbeat

    def run(self, orders: IO[bytes], send: isolation.Send) -> None:
        """Each order is the whole of a new set of errands. It ends when there can be no more."""
        poll = select.poll()
        poll.register(orders, select.POLLIN)
        while True:
            self._go_round(send)
            wait_s = min((duty.due_s for duty in self._scheduled.values()), default=float("inf")) - time.monotonic()
            if poll.poll(None if wait_s == float("inf") else max(0.0, 1000 * wait_s)):
                try:
                    poll_tasks = pickle.load(orders)
                except EOFError:
                    return
                self._scheduled = {
                    number: self._scheduled.get(number) or _ScheduledTask(each) for number, each in poll_tasks.items()
                }

    def _go_round(self, send: isolation.Send) -> None:
        now_s = time.monotonic()
        due = {number: duty for number, duty in self._scheduled.items() if duty.due_s <= now_s + TOGETHER_S}
        spent_s: defaultdict[object, float] = defaultdict(float)
        for number, duty in due.items():
            cpu_s = time.process_time()
            self._heartbeat.write(number, time.monotonic())
            answer = duty.look()
            self._heartbeat.write(0, 0)
            if duty.due_s:  # a first look also pays for what it opens
                spent_s[duty.poll_task.look] += time.process_time() - cpu_s
            is_onset = answer is not None and duty.answer is None
            duty.is_in_doubt = duty.poll_task.must_last and is_onset and not duty.is_in_doubt
            if answer != duty.answer and not duty.is_in_doubt and now_s >= duty.stands_until_s:
                duty.answer = answer
                send((number, answer))
        for duty in due.values():
            duty.plan_next(now_s, rest_s=spent_s[duty.poll_task.look] / duty.poll_task.cpu_share)
