"""A real PostgreSQL on a stage, reached only through a unix socket."""

import contextlib
import os
import pwd
import signal
import subprocess
from pathlib import Path

from tests.support.needs import need
from tests.support.running import eventually


class Postgres:
    def __init__(self, stage):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
        need(found, "PostgreSQL's server programs")
        self._stage, self._programs, self.folder = stage, found[-1].parent, stage.mount / "pg"
        nobody = pwd.getpwnam("nobody")
        self.folder.mkdir()
        os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        environment = {"PGHOST": str(self.folder), "PGDATA": str(self.folder / "data"), "PGDATABASE": "postgres"}
        self._as_nobody = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "env": environment}

    def run(self, program, *words, check=True):
        command = [self._programs / program, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=check, **self._as_nobody)

    def start(self, program, *words):
        return self._stage.start(self._programs / program, *words, **self._as_nobody)


@contextlib.contextmanager
def postgres(stage):
    """Yield a running database that contains pgbench's tables."""
    database = Postgres(stage)
    database.run("initdb", "--no-sync", "--auth=trust")
    server = database.start("postgres", "-c", "listen_addresses=", "-k", database.folder)
    try:
        eventually(lambda: database.run("pg_isready", check=False).returncode == 0, timeout_s=60)
        database.run("pgbench", "--initialize", "--scale=4")
        database.run("psql", "-c", "checkpoint")
        subprocess.run(["sync", "-f", stage.mount], check=True)
        yield database
    finally:
        server.send_signal(signal.SIGQUIT)  # its children have their own sessions, so killpg would miss them
        server.wait()
