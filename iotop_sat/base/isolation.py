"""Child processes for work that may block on a hung disk, so that iosat itself never blocks.

A thread in uninterruptible sleep keeps its whole process from exiting, so nothing that can touch a disk runs in a
thread. A forked child can be abandoned instead: it cleans up and exits when the disk responds. Code that runs in a
child must not import anything, because another thread may have held the import lock at the time of the fork.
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
_LENGTH = struct.Struct("=I")  # the length prefix of each pickled message
_READ_BYTES = 1 << 16  # the default capacity of a pipe
_REAP_POLL_S = 0.002
_PARENT_POLL_MS = 200  # limits how long a benchmark load keeps running after Ctrl-Z
_unreaped: list[int] = []  # pids of children that were still blocked on a disk when they were closed
_suspended = threading.Event()  # set in a child that is stopping because its parent was suspended


class Stopped(BaseException):
    """Raised in a child when it receives a stop signal, or when its parent closes it, exits or is suspended."""


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay Stopped until the block ends, so that creating a resource and registering its cleanup happen together."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def check_for_stop() -> None:
    """Run pending signal handlers, which may raise Stopped. Call this often in a child's long loops.

    Python 3.13 does not interrupt running code for a signal in a child that was forked from a thread, but it does run
    the handlers whenever the signal mask is set.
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
    """Leave the terminal and close every descriptor but `kept`. A blocked child would hold the parent's pipes open."""
    gc.freeze()  # collecting an inherited file object would close a descriptor number that is reused here
    os.setsid()
    signal.set_wakeup_fd(-1)
    edges = [2, *sorted(kept), _highest_descriptor() + 1]
    for low, high in zip(edges, edges[1:]):
        os.closerange(low + 1, high)
    null = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        if standard not in kept:
            os.dup2(null, standard)


def process_state(pid: int) -> str:
    """Return the process's state letter, such as "R" (running) or "T" (stopped), or "" if it cannot be read."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b") ")[2][:1].decode()
    except OSError:
        return ""


def _stop_with_parent(lifeline: int) -> None:
    """Send SIGTERM to this child's main thread once the lifeline pipe closes or the parent is suspended.

    The child has its own session, so Ctrl-Z does not reach it, and a load must not keep running unsupervised.
    """
    poll = select.poll()
    poll.register(lifeline, select.POLLIN)
    while not poll.poll(_PARENT_POLL_MS):
        if process_state(os.getppid()) == "T":
            _suspended.set()
            break
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _run_in_child(
    work: Callable[[Send], None], *, results: int, lifeline: int, kept: list[int], stoppable: bool
) -> None:
    def send(message: object) -> None:
        check_for_stop()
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
            send(IosatError("the load ended when iosat was suspended, as a pause distorts the results; run it again"))
    except IosatError as error:
        send(error)
    except MemoryError:
        send(OutOfResourcesError(NO_MEMORY))
    except Exception as error:
        send(IosatError(str(error) or repr(error)))


def pipe() -> tuple[int, int]:
    """Return the read and write ends of a new pipe. Raise OutOfResourcesError if it cannot be created."""
    try:
        return os.pipe()
    except OSError as error:
        raise out_of_resources(error) from None


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """Create a pipe whose read end is closed by the `reader` stack and whose write end by the `writer` stack."""
    read_end, write_end = pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


class Child:
    """Runs `work(send)` in a forked process. `receive` raises an error from the child in the parent, as IosatError.

    Two pipes connect the processes. The results pipe carries the child's messages. The lifeline pipe carries no data: a
    stoppable child stops when the parent's end is closed. The constructor raises OutOfResourcesError if the child
    cannot be started.
    """

    def __init__(self, work: Callable[[Send], None], keep_fds: tuple[int, ...] = (), stoppable: bool = True):
        _unreaped[:] = [pid for pid in _unreaped if not _reap(pid)]
        self._buffer = b""
        self._closed = False
        with contextlib.ExitStack() as child_ends, contextlib.ExitStack() as parent_ends, uninterrupted():
            self._results, results = _pipe(reader=parent_ends, writer=child_ends)
            lifeline, self._lifeline = _pipe(reader=child_ends, writer=parent_ends)
            try:
                self.pid = os.fork()
            except OSError as error:
                raise out_of_resources(error) from None
            if self.pid == 0:
                try:
                    parent_ends.close()
                    _run_in_child(work, results=results, lifeline=lifeline, kept=list(keep_fds), stoppable=stoppable)
                finally:
                    os._exit(0)
            parent_ends.pop_all()

    def receive(self, timeout_s: float | None) -> Any:
        """Return the next message. Raise TimeoutError if none arrives in time, and EOFError if the child has exited."""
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
        """Send SIGKILL, the only signal that ends a wait for an NFS server. Use only if the child needs no cleanup."""
        if not self._closed:
            os.kill(self.pid, signal.SIGKILL)

    def has_ended(self) -> bool:
        """Return whether the child has exited. The result is only meaningful after `close`."""
        if self.pid in _unreaped and _reap(self.pid):
            _unreaped.remove(self.pid)
        return self.pid not in _unreaped

    def close(self, grace_s: float = 0.8) -> bool:
        """Stop the child and wait up to `grace_s` for it to exit. Return False if it is still blocked on the disk."""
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
