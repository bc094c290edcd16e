"""The SQLite index of the recorder's files, their incidents, and the levels of each device.

The index is only a cache. The recorder adds each file when it closes it. A reader copies the index into
memory and adds whatever is missing there, so it also sees the current file, and works without an index.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from iotop_sat.base.units import printable
from iotop_sat.data.history import Incident, LevelsLearned
from iotop_sat.storage import codec
from iotop_sat.storage.flight import files
from iotop_sat.storage.flight.location import INDEX_FILE, FileName, file_names

T = TypeVar("T")

VERSION = 1
LOCK_TIMEOUT_S = 0.3  # the recorder holds the lock for longer only if its disk is slow, and then nobody should wait
MAX_DEVICES = 8192  # the levels of a device outlive its files, so they need a limit of their own
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE files (
        name TEXT PRIMARY KEY, number INTEGER, size INTEGER, mtime_ns INTEGER,
        run TEXT, boot TEXT, shown_after_s REAL, ended_s REAL, is_damaged INTEGER, is_finished INTEGER
    );
    CREATE TABLE incidents (id TEXT PRIMARY KEY, file INTEGER, began_s REAL, last_s REAL, body TEXT);
    CREATE TABLE levels (identity TEXT PRIMARY KEY, file INTEGER, device TEXT, body TEXT);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_PUT_INCIDENT = """
    INSERT OR REPLACE INTO incidents SELECT :id, :file, :began_s, :last_s, :body
    WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE id = :id AND file > :file)
"""
_PUT_LEVELS = """
    INSERT OR REPLACE INTO levels SELECT :identity, :file, :device, :body
    WHERE NOT EXISTS (SELECT 1 FROM levels WHERE identity = :identity AND file > :file)
"""


class IndexedFile(NamedTuple):
    name: FileName
    run: str
    boot: str
    shown_after_s: float | None
    ended_s: float | None
    is_damaged: bool


def _as_json(value: object) -> str:
    """Names need not be valid Unicode, which SQLite requires. In JSON they are ASCII."""
    return json.dumps(codec.encode(value), separators=(",", ":"))


def _from_json(kind: type[T], text: str) -> Iterator[T]:
    with contextlib.suppress(ValueError, TypeError):
        yield codec.decode(kind, json.loads(text))


class Index:
    """Methods may raise sqlite3.Error."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            database.executescript(_SCHEMA)
        elif version != VERSION:
            raise sqlite3.DatabaseError(f"an index of version {version}")

    @classmethod
    def on_disk(cls, folder: str) -> Index:
        return cls(sqlite3.connect(os.path.join(folder, INDEX_FILE), timeout=LOCK_TIMEOUT_S))

    @classmethod
    def empty(cls) -> Index:
        return cls(sqlite3.connect(":memory:"))

    @classmethod
    def copied_from(cls, folder: str) -> Index:
        """Return a copy in memory. Nothing is written to the folder."""
        # Percent-encoded here, because `Path.as_uri` imports a module, which a forked child must not do.
        path = "".join(f"%{byte:02x}" for byte in os.fsencode(os.path.abspath(os.path.join(folder, INDEX_FILE))))
        copy = sqlite3.connect(":memory:")
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", timeout=LOCK_TIMEOUT_S, uri=True)) as stored:
            # Take the read lock first, because `backup` would wait for it without a timeout.
            stored.executescript("BEGIN; SELECT count(*) FROM files;")
            stored.backup(copy)
        if copy.execute("PRAGMA quick_check").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("a damaged index")
        return cls(copy)

    def close(self) -> None:
        self._database.close()

    def refresh(self, directory: int, except_for: str | None = None) -> None:
        """Add the files that are new or have changed, and drop those that have gone."""
        with self._database as database:
            known = {name: rest for name, *rest in database.execute("SELECT name, size, mtime_ns FROM files")}
            for name in file_names(each for each in os.listdir(directory) if each != except_for):
                with contextlib.suppress(FileNotFoundError):  # the recorder has just deleted it
                    status = os.stat(name.text, dir_fd=directory)
                    if known.pop(name.text, None) != [status.st_size, status.st_mtime_ns]:
                        self._add(name, status, directory)
            database.executemany("DELETE FROM files WHERE name = ?", zip(known))
            database.execute("DELETE FROM incidents WHERE file NOT IN (SELECT number FROM files)")
            database.execute(
                "DELETE FROM levels WHERE rowid NOT IN (SELECT rowid FROM levels ORDER BY file DESC LIMIT ?)",
                [MAX_DEVICES],
            )

    def _add(self, name: FileName, status: os.stat_result, directory: int) -> None:
        try:
            summary = files.summarize(files.read_bytes(name.text, directory))
        except (FileNotFoundError, PermissionError):
            raise
        except OSError:  # such as a bad sector
            summary = files.summarize(b"")._replace(is_damaged=True)
        database, (run, boot, shown_after_s) = self._database, summary.began
        run, boot = printable(run), printable(boot)
        row = (name.text, name.number, status.st_size, status.st_mtime_ns, run, boot, shown_after_s)
        database.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*row, summary.ended_s, summary.is_damaged, summary.is_finished),
        )
        for key, incident in summary.incidents.items():
            times = {"began_s": incident and incident.began_s, "last_s": incident and incident.last_s}
            values = {"id": printable(key), "file": name.number, "body": _as_json(incident)}
            database.execute(_PUT_INCIDENT, values | times)
        for identity, learned in summary.levels.items():
            own = tuple(level for level in learned.levels if level.source == "learned")
            body = _as_json(learned._replace(levels=own, is_checkpoint=False))
            values = {"identity": _as_json(identity), "file": name.number, "device": _as_json(learned.device)}
            database.execute(_PUT_LEVELS, values | {"body": body})

    @property
    def last_number(self) -> int:
        """Return the highest file number that the index mentions, whether or not that file still exists."""
        query = "SELECT max(number) FROM (SELECT number FROM files UNION ALL SELECT file FROM levels)"
        return int(self._database.execute(query).fetchone()[0] or 0)

    def files(self) -> list[IndexedFile]:
        """Return the files, oldest first. Only the last file of a run may be unfinished, and only the newest empty."""
        query = """
            SELECT name, run, boot, shown_after_s, ended_s, is_damaged OR (NOT is_finished AND EXISTS (
                SELECT 1 FROM files AS later WHERE later.number > files.number AND files.run IN (later.run, '')
            )) FROM files
        """
        rows = {name: rest for name, *rest in self._database.execute(query)}
        return [IndexedFile(name, *rows[name.text]) for name in file_names(rows)]

    def incidents(self, since_s: float, until_s: float, limit: int) -> list[tuple[Incident, int]]:
        """Return the newest incidents that overlap the span, each with the number of the last file that has it."""
        query = """
            SELECT body, file FROM incidents
            WHERE began_s <= ? AND (last_s >= ? OR file = (SELECT max(number) FROM files))
            ORDER BY began_s DESC LIMIT ?
        """
        rows = self._database.execute(query, (until_s, since_s, limit))
        return [(incident, number) for body, number in rows for incident in _from_json(Incident, body)]

    def levels_of(self, identity: str) -> LevelsLearned | None:
        rows = self._database.execute("SELECT body FROM levels WHERE identity = ?", [_as_json(identity)])
        return next((learned for (body,) in rows for learned in _from_json(LevelsLearned, body)), None)

    def latest_names(self) -> dict[str, str]:
        """Return the name that each identity last had."""
        rows = self._database.execute("SELECT identity, device FROM levels")
        return {key: name for one, other in rows for key in _from_json(str, one) for name in _from_json(str, other)}
