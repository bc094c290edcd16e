"""Remembers the names of containers, and has a child process look up new ones. No call here ever waits."""

from __future__ import annotations

import contextlib
import functools
import time

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.base.timed_calls import MAX_HUNG
from iotop_sat.collect.containers.runtimes import read_name
from iotop_sat.measure.cgroup_paths import Container, container_of

MAX_REMEMBERED = 4096
RETRY_S = 30  # a runtime may write a name's file a moment after it starts the container
HUNG_AFTER_S = 10

_container_of = functools.lru_cache(maxsize=1024)(container_of)


class ContainerNames:
    """Any thread may call `name_of`. The sampler calls `update` once for each sample."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._names: dict[Container, str] = {}
        self._asked_s: dict[Container, float] = {}
        self._wanted: list[Container] = []
        self._child: Child | None = None
        self._started_s = 0.0
        self._hung: list[Child] = []

    def name_of(self, cgroup: str | None) -> str | None:
        """Return the name of the cgroup's container. If that needs a lookup, return None until it has finished."""
        container = _container_of(cgroup) if cgroup else None
        if container is None or container.name:
            return container.name if container else None
        name, now_s = self._names.get(container), time.monotonic()
        if name is None and now_s - self._asked_s.get(container, -RETRY_S) >= RETRY_S:
            self._asked_s[container] = now_s
            self._wanted = [*self._wanted[-MAX_REMEMBERED:], container]
        return name

    def update(self) -> None:
        """Take the names that have arrived, and start a lookup of those that are wanted."""
        self.listen()
        if not self._wanted or self._child:
            return
        self._hung = [child for child in self._hung if not child.has_ended()]
        if len(self._asked_s) > MAX_REMEMBERED:
            self._names, self._asked_s = {}, {}
        wanted, self._wanted = self._wanted, []

        def look_up(send: Send) -> None:
            for container in wanted:
                if name := read_name(container, self._root):
                    send((container, name))

        with contextlib.suppress(OutOfResourcesError):
            if len(self._hung) < MAX_HUNG:
                self._child, self._started_s = Child(look_up, stoppable=False), time.monotonic()

    def listen(self) -> None:
        try:
            while self._child:
                container, name = self._child.receive(0)
                self._names[container] = name
        except TimeoutError:
            if self._child and time.monotonic() - self._started_s > HUNG_AFTER_S:
                self._hung.append(self._child)
                self.close()
        except (EOFError, IosatError):
            self.close()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.close(grace_s=0)
