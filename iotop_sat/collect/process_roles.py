"""Telling apart processes of one name, by the titles that they give themselves.

A title may hold anything, so a role is only ever one of the words listed here.
"""

from __future__ import annotations

import re

_POSTGRESQL_WORKERS = (
    "checkpointer|background writer|walwriter|wal writer|autovacuum worker|walsender|walreceiver|archiver|startup"
    "|io worker|parallel worker|logical replication"
)
_POSTGRESQL_COMMANDS = "VACUUM|ANALYZE|REINDEX|CLUSTER|COPY|CREATE INDEX|ALTER TABLE|REFRESH MATERIALIZED VIEW"
_TITLES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"postgres: (?:\S+: )?({_POSTGRESQL_WORKERS})\b",  # perhaps after a cluster's name
        rf"postgres: .* ({_POSTGRESQL_COMMANDS})(?: waiting)?$",
        r"nginx: (worker|cache manager|cache loader) process",
        r"(?:redis|valkey)-(rdb-bgsave|aof-rewrite)\b",
    )
)


def role_in(title: str) -> str | None:
    """
    >>> role_in("postgres: 15/main: checkpointer"), role_in("postgres: app shop [local] VACUUM")
    ('checkpointer', 'VACUUM')
    >>> role_in("postgres: app shop 10.0.0.7(5100) UPDATE"), role_in("psql -c VACUUM")
    (None, None)
    """
    return next((found[1] for pattern in _TITLES if (found := pattern.match(title.strip()))), None)
