"""Child processes that block on a sick disk in iosat's stead.

A thread in uninterruptible sleep keeps its whole process from exiting, so nothing that can touch
a disk runs in a thread. A forked child can be left behind: it ends, and tidies up, when the disk
answers. Work done in a child must not import anything, as another thread may hold that lock.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import select
import signal
import struct
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import NO_MEMORY, out_of_resources, start_thread

Send = Callable[[object], None]

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_LENGTH = struct.Struct("=I")  # comes before each pickled message
_READ_BYTES = 1 << 16  # all that a pipe holds
_REAP_POLL_S = 0.002
_PARENT_POLL_MS = 200  # the longest that a load goes on after Ctrl-Z
_unreaped: list[int] = []  # children that a disk still held when they were closed
_suspended = threading.Event()  # in a child: it was stopped because its parent was


class Stopped(BaseException):
    """Raised in a child that has been told to stop, or whose parent has gone."""


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Stopped, so that something cannot be made without being noted for removal."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def notice_stop() -> None:
    """Call often in a child's long loops.

    Python 3.13 does not interrupt running code for a signal in a child that was forked from a
    thread, but it does run the handlers whenever the signal mask is set.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, ())


def _raise_stopped(*_: object) -> NoReturn:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise Stopped


def _highest_descriptor() -> int:
    try:
        return max(map(int, os.listdir("/dev/fd")))
    except OSError:
        return min(os.sysconf("SC_OPEN_MAX"), 1 << 16)


def _detach(kept: list[int]) -> None:
    """Let go of the terminal and of the parent's pipes, which a blocked child would hold open."""
    gc.freeze()  # the parent's file objects must not close numbers that are reused here
    os.setsid()
    signal.set_wakeup_fd(-1)
    edges = [2, *sorted(kept), _highest_descriptor() + 1]
    for low, high in zip(edges, edges[1:]):
        os.closerange(low + 1, high)
    null = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        if standard not in kept:
            os.dup2(null, standard)


def state_of(pid: int) -> str:
    """The kernel's letter for it, such as R for running and T for stopped; empty where that cannot be read."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b") ")[2][:1].decode()
    except OSError:
        return ""


def _stop_with_parent(lifeline: int) -> None:
    """The child has a session of its own, so Ctrl-Z does not reach it, and its work must not go on unwatched."""
    poll = select.poll()
    poll.register(lifeline, select.POLLIN)
    while not poll.poll(_PARENT_POLL_MS):
        if state_of(os.getppid()) == "T":
            _suspended.set()
            break
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _run_in_child(
    work: Callable[[Send], None], *, results: int, lifeline: int, kept: list[int], stoppable: bool
) -> None:
    def send(message: object) -> None:
        notice_stop()
        data = pickle.dumps(message)
        pending = memoryview(_LENGTH.pack(len(data)) + data)
        with contextlib.suppress(BrokenPipeError):
            while pending:
                pending = pending[os.write(results, pending) :]

    _detach([results, lifeline, *kept])
    for number in STOP_SIGNALS:
        signal.signal(number, _raise_stopped if stoppable else signal.SIG_IGN)
    try:
        if stoppable:
            start_thread(lambda: _stop_with_parent(lifeline), "lifeline")
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        work(send)
    except Stopped:
        if _suspended.is_set():
            send(IosatError("the load ended when iosat was suspended, as a pause would spoil it; run it again"))
    except IosatError as error:
        send(error)
    except MemoryError:
        send(OutOfResourcesError(NO_MEMORY))
    except Exception as error:
        send(IosatError(str(error) or repr(error)))


def pipe() -> tuple[int, int]:
    """Raises StarvedError."""
    try:
        return os.pipe()
    except OSError as error:
        raise out_of_resources(error) from None


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """Each end is closed by its stack."""
    read_end, write_end = pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


class Child:
    """Runs `work(send)` in a forked process. An error there is raised again by `receive`.

    It owns two pipes: one brings the child's messages, and the closing of the other, its lifeline, stops it.
    Raises StarvedError if it cannot be started.
    """

    def __init__(self, work: Callable[[Send], None], keep_fds: tuple[int, ...] = (), stoppable: bool = True):
        _unreaped[:] = [pid for pid in _unreaped if not _reap(pid)]
        self._buffer = b""
        self._closed = False
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as unless_started, uninterrupted():
            self._results, results = _pipe(reader=unless_started, writer=theirs)
            lifeline, self._lifeline = _pipe(reader=theirs, writer=unless_started)
            try:
                self.pid = os.fork()
            except OSError as error:
                raise out_of_resources(error) from None
            if self.pid == 0:
                try:
                    unless_started.close()
                    _run_in_child(work, results=results, lifeline=lifeline, kept=list(keep_fds), stoppable=stoppable)
                finally:
                    os._exit(0)
            unless_started.pop_all()

    def receive(self, timeout_s: float | None) -> Any:
        """The next message. Raises TimeoutError if none comes, and EOFError once the child has ended."""
        poll = select.poll()
        poll.register(self._results, select.POLLIN)
        while True:
            if len(self._buffer) >= _LENGTH.size:
                end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
                if len(self._buffer) >= end:
                    message, self._buffer = pickle.loads(self._buffer[_LENGTH.size : end]), self._buffer[end:]
                    if isinstance(message, IosatError):
                        raise message
                    return message
            if not poll.poll(None if timeout_s is None else timeout_s * 1000):
                raise TimeoutError
            data = os.read(self._results, _READ_BYTES)
            if not data:
                raise EOFError
            self._buffer += data

    def kill(self) -> None:
        """For a child with nothing to tidy up. Only this ends a wait for an NFS server."""
        if not self._closed:
            os.kill(self.pid, signal.SIGKILL)

    def has_ended(self) -> bool:
        """Of a child that has been closed."""
        if self.pid in _unreaped and _reap(self.pid):
            _unreaped.remove(self.pid)
        return self.pid not in _unreaped

    def close(self, grace_s: float = 0.8) -> bool:
        """Stop the child and wait a little for it. False means that the disk still holds it."""
        if self._closed:
            return self.has_ended()
        self._closed = True
        os.close(self._lifeline)
        os.close(self._results)
        deadline_s = time.monotonic() + grace_s
        while not _reap(self.pid):
            if time.monotonic() >= deadline_s:
                _unreaped.append(self.pid)
                return False
            time.sleep(_REAP_POLL_S)
        return True


def _reap(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    except ChildProcessError:
        return True
