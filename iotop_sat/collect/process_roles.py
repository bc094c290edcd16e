"""Distinguishes processes that share a name by the titles that they set, such as "postgres: checkpointer".

A title may contain anything, including secrets, so a role is always one of the fixed words listed here.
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
        rf"postgres: (?:\S+: )?({_POSTGRESQL_WORKERS})\b",  # the cluster name is optional
        rf"postgres: .* ({_POSTGRESQL_COMMANDS})(?: waiting)?$",
        r"nginx: (worker|cache manager|cache loader) process",
        r"(?:redis|valkey)-(rdb-bgsave|aof-rewrite)\b",
        r"btrfs (?:fi\w* )?(balance)\b",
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
