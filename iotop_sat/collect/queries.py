"""Queries: questions that can disturb a drive or take seconds, such as a SMART read. Unlike poll tasks, they are rare.

Each is asked once at launch, and then only during an alert on its devices, at most once a minute.
"""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.policy import QUERY_PERIOD_S

# A child that takes this long over one query is left behind, and another carries on. The command itself is never cut
# short, because the kernel resets an NVMe controller when an admin command times out.
HUNG_AFTER_S = 10.0
MAX_HUNG = 4  # each hung query leaves a process behind; at this many, nothing is asked until one of them exits


class Query(NamedTuple):
    function: Callable[..., Any]  # raises IosatError or OSError if there is no answer
    arguments: tuple[Any, ...]
    devices: tuple[str, ...]  # the devices that the query is about; empty if only its answer can tell
    reaches_devices: bool = True  # it sends them a command, so it is not asked while one may be hung


class Answer(NamedTuple):
    at_s: float  # monotonic
    value: Any = None
    error: str | None = None  # why there is no value


def answer_to(query: Query) -> Answer:
    """Run a query. This can block, so call it only in a child process."""
    try:
        value = query.function(*query.arguments)
    except IosatError as error:
        return Answer(time.monotonic(), error=str(error))
    except OSError as error:
        return Answer(time.monotonic(), error=error.strerror)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Answer(time.monotonic(), error="its reply makes no sense")
    return Answer(time.monotonic(), value)


class QueryPlan(NamedTuple):
    """What the latest snapshot says about which devices may be queried."""

    watched: Collection[str]
    alerting: Collection[str] = ()
    unresponsive: Collection[str] = ()


class Queries:
    """Runs queries one after another in a child process, and keeps their latest answers. No method blocks.

    For each sample, call `listen`, then `ask` for every query, and `dispatch` once the sample has been judged.
    """

    def __init__(self) -> None:
        self._answers: dict[Query, Answer] = {}
        self._wanted: list[Query] = []
        self._asked_s: dict[tuple[Any, ...], float] = {}  # by arguments, so that a change of `devices` is no new query
        self._unwatched: set[Query] = set()
        self._child: Child | None = None
        self._batch: list[Query] = []  # the queries that the child has yet to answer
        self._heard_s = 0.0
        self._hung: dict[tuple[Any, ...], Child] = {}

    @property
    def is_busy(self) -> bool:
        return self._child is not None

    def listen(self) -> None:
        """Collect the answers that have arrived, and abandon the child if it has hung."""
        self._wanted = []
        while self._child:
            try:
                self._record(self._child.receive(0))
            except TimeoutError:
                if time.monotonic() - self._heard_s < HUNG_AFTER_S:
                    return
                self._hung[self._batch[0].arguments] = self._child
                self._give_up("it does not answer")
            except (EOFError, IosatError) as error:
                self._give_up(str(error) or "the process that asked it was killed")

    def ask(self, query: Query, known: Answer | None = None) -> Answer | None:
        """Return the query's latest answer, or None if it has had none. `known` is an answer that the caller has."""
        self._wanted.append(query)
        if known and query not in self._answers:
            self._answers[query], self._asked_s[query.arguments] = known, known.at_s
        return self._answers.get(query)

    def is_awaited(self, query: Query) -> bool:
        """Return whether the query is about a watched device, and has had no answer."""
        return query not in self._answers and query not in self._unwatched

    def dispatch(self, plan: Callable[[], QueryPlan]) -> None:
        """Start a child for the queries that are due. `plan` is called only if any might be."""
        if not self._wanted:
            return
        now_s = time.monotonic()
        self._answers = {query: self._answers[query] for query in self._wanted if query in self._answers}
        self._hung = {key: child for key, child in self._hung.items() if not child.has_ended()}
        rested = [
            query
            for query in self._wanted
            if now_s - self._asked_s.get(query.arguments, -QUERY_PERIOD_S) >= QUERY_PERIOD_S
            and query.arguments not in self._hung
        ]
        if rested and self._child is None and len(self._hung) < MAX_HUNG:
            self._start(self._due(rested, plan()), now_s)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close(grace_s=0)

    def _due(self, queries: Sequence[Query], plan: QueryPlan) -> list[Query]:
        """Return the queries to ask now, in random order, so that repeated short runs reach every drive."""

        def is_due(query: Query) -> bool:
            if query.reaches_devices and any(name in plan.unresponsive for name in query.devices):
                return False
            if query not in self._answers:
                return query not in self._unwatched
            if not query.devices:  # no alert can name it, so retry until it answers
                return self._answers[query].error is not None
            return any(name in plan.alerting for name in query.devices)

        self._unwatched = {query for query in queries if not any(name in plan.watched for name in query.devices)}
        due = list(filter(is_due, queries))
        return random.sample(due, len(due))

    def _start(self, batch: list[Query], now_s: float) -> None:
        def work(send: Send) -> None:
            for query in batch:
                send(answer_to(query))

        if batch:
            with contextlib.suppress(OutOfResourcesError):  # the poller hits the same limit and reports it
                self._child, self._batch, self._heard_s = Child(work), list(batch), now_s

    def _record(self, answer: Answer) -> None:
        query, self._heard_s = self._batch.pop(0), time.monotonic()
        self._answers[query], self._asked_s[query.arguments] = answer, answer.at_s
        if not self._batch:
            self.close()

    def _give_up(self, why: str) -> None:
        self._record(Answer(time.monotonic(), error=why))
        self.close()
