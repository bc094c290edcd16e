"""Runs calls that may block on a hung disk in a child process, with a timeout."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send, process_state

T = TypeVar("T")
Key = TypeVar("Key")
Answer = TypeVar("Answer")

LOOKUP_TIMEOUT_S = 0.3  # for one lookup, which takes microseconds unless it hangs
RUNNABLE_TIMEOUT_S = 10.0  # for a child that is runnable but is not getting CPU time
MAX_HUNG = 3  # each hung lookup leaves a process behind; at this limit, no lookup starts until one exits


def call(function: Callable[[], T], timeout_s: float, what: str, kill_when_done: bool = False) -> T:
    """Run `function` in a child process and return its result. Raise IosatError if it times out or is killed.

    `what` names the call in errors. Set `kill_when_done` if the function changes nothing, so that the child can
    safely be killed after a timeout.
    """
    child = Child(lambda send: send(function()), stoppable=False)
    try:
        result: T = child.receive(timeout_s)
    except TimeoutError:
        raise IosatError(f"{what} timed out after {timeout_s:g} s; its disk may be stalled") from None
    except EOFError:
        raise IosatError(f"the process for {what} was killed, perhaps for lack of memory; try again") from None
    finally:
        if kill_when_done:
            child.kill()
        child.close(grace_s=0.05)
    return result


class Lookups(Generic[Key, Answer]):
    """Calls a function for each of several keys in a child process, and tracks the children that hang.

    A key whose lookup hung is skipped until the hung child exits.
    """

    def __init__(self, lookup: Callable[[Key], Answer], timeout_s: float = LOOKUP_TIMEOUT_S) -> None:
        self._lookup, self._timeout_s = lookup, timeout_s
        self._hung: dict[Key, Child] = {}

    def ask(self, keys: Iterable[Key], max_hung: int = MAX_HUNG) -> dict[Key, Answer]:
        """Return the results by key, leaving out lookups that hang or fail. May raise OutOfResourcesError."""
        self._hung = {key: child for key, child in self._hung.items() if not child.has_ended()}
        remaining = [key for key in keys if key not in self._hung]
        answers: dict[Key, Answer] = {}
        while remaining and len(self._hung) < max_hung:
            remaining = self._run_in_one_child(remaining, answers)
        return answers

    def _run_in_one_child(self, keys: list[Key], answers: dict[Key, Answer]) -> list[Key]:
        """Add one child's results to `answers` until a lookup hangs or fails. Return the keys not yet tried."""

        def work(send: Send) -> None:
            for key in keys:
                send(self._lookup(key))

        child = Child(work, stoppable=False)
        try:
            for index, key in enumerate(keys):
                try:
                    answers[key] = _next_answer(child, self._timeout_s)
                except OutOfResourcesError:
                    raise
                except (TimeoutError, EOFError, IosatError):
                    self._hung[key] = child
                    return keys[index + 1 :]
            return []
        finally:
            child.kill()
            child.close(grace_s=0.02)


def _next_answer(child: Child, timeout_s: float) -> Any:
    """Return the child's next result, extending the timeout while the child is runnable and only needs CPU time."""
    deadline_s = time.monotonic() + RUNNABLE_TIMEOUT_S
    while True:
        with contextlib.suppress(TimeoutError):
            return child.receive(timeout_s)
        if process_state(child.pid) != "R" or time.monotonic() > deadline_s:
            return child.receive(0)  # the result may have arrived since the timeout
