"""Calls that may hang with a disk, made in a child process with a time limit."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send, state_of

T = TypeVar("T")
Key = TypeVar("Key")
Answer = TypeVar("Answer")

PATIENCE_S = 0.3  # for one answer, which takes microseconds unless it hangs
MOST_PATIENCE_S = 10.0  # with a child that is only short of CPU
MAX_HUNG = 3  # each holds a process. Then nothing more is asked until one of them ends


def call(function: Callable[[], T], timeout_s: float, what: str, only_looks: bool = False) -> T:
    """The result of `function`, computed in a child. `what` names it if it does not return in time."""
    child = Child(lambda send: send(function()), stoppable=False)
    try:
        result: T = child.receive(timeout_s)
    except TimeoutError:
        raise IosatError(f"{what} got no answer in {timeout_s:g} s; its disk may be stalled") from None
    except EOFError:
        raise IosatError(f"the process for {what} was killed, perhaps for lack of memory; try again") from None
    finally:
        if only_looks:
            child.kill()
        child.close(grace_s=0.05)
    return result


class Lookups(Generic[Key, Answer]):
    """Owns the children that have hung. What they hang on is passed over for as long as they do."""

    def __init__(self, look: Callable[[Key], Answer]) -> None:
        self._look = look
        self._hung: dict[Key, Child] = {}

    def ask(self, keys: Iterable[Key], most_hung: int = MAX_HUNG) -> dict[Key, Answer]:
        """The answers that came, from a child. Raises StarvedError."""
        self._hung = {key: child for key, child in self._hung.items() if not child.has_ended()}
        waiting = [key for key in keys if key not in self._hung]
        answers: dict[Key, Answer] = {}
        while waiting and len(self._hung) < most_hung:
            waiting = self._ask_one_child(waiting, answers)
        return answers

    def _ask_one_child(self, keys: list[Key], answers: dict[Key, Answer]) -> list[Key]:
        """Gives the keys after the one that it failed on."""

        def work(send: Send) -> None:
            for key in keys:
                send(self._look(key))

        child = Child(work, stoppable=False)
        try:
            for index, key in enumerate(keys):
                try:
                    answers[key] = _next_answer(child)
                except OutOfResourcesError:
                    raise
                except (TimeoutError, EOFError, IosatError):
                    self._hung[key] = child
                    return keys[index + 1 :]
            return []
        finally:
            child.kill()
            child.close(grace_s=0.02)


def _next_answer(child: Child) -> Any:
    deadline_s = time.monotonic() + MOST_PATIENCE_S
    while True:
        with contextlib.suppress(TimeoutError):
            return child.receive(PATIENCE_S)
        if state_of(child.pid) != "R" or time.monotonic() > deadline_s:
            return child.receive(0)  # it may have answered just now
