"""A program on a real pseudo-terminal, with an emulator to read its screen."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time

import pyte


class Terminal:
    def __init__(self, command, size=(80, 24), env=None, emulate=True, **streams):
        self.master, self.slave = os.openpty()
        self.mode_before = termios.tcgetattr(self.slave)
        self.screen = pyte.Screen(*size)
        self._emulator = pyte.ByteStream(self.screen) if emulate else None
        self.output = bytearray()
        self.resize(*size)
        environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **(env or {})}
        slave = self.slave
        self.started_s = time.monotonic()
        self.process = subprocess.Popen(
            list(map(str, command)),
            **{"stdin": slave, "stdout": slave, "stderr": slave, **streams},
            env=environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.hang_up()

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def read_once(self, timeout_s):
        if not select.select([self.master], [], [], max(0, timeout_s))[0]:
            return b""
        data = os.read(self.master, 1 << 16)
        self.output += data
        self.feed(data)
        return data

    def feed(self, data):
        if self._emulator:
            self._emulator.feed(data)

    def read_for(self, seconds):
        deadline_s = time.monotonic() + seconds
        while time.monotonic() < deadline_s:
            self.read_once(deadline_s - time.monotonic())

    def wait_for(self, *words, timeout_s=20):
        deadline_s = time.monotonic() + timeout_s
        while not all(word in self.text for word in words):
            assert time.monotonic() < deadline_s, f"{words} never appeared in:\n{self.text}"
            self.read_once(0.1)
        while self.read_once(0.02):  # the rest of the frame
            pass

    def wait_for_exit(self, timeout_s=5):
        deadline_s = time.monotonic() + timeout_s
        while self.process.poll() is None:
            assert time.monotonic() < deadline_s, f"still running:\n{self.text}"
            self.read_once(0.02)
        while self.read_once(0.02):
            pass
        return self.process.returncode

    def hang_up(self):
        for descriptor in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(descriptor)
        self.master = self.slave = -1
