"""What iosat knows about programs by their names, so that it never suggests pausing one that others depend on."""

from __future__ import annotations

import re

_DATABASES = re.compile(
    r"postgres|postmaster|mysqld|mariadbd|mongo[ds]|(redis|valkey|keydb)-.*|etcd|k3s.*|cockroach|ceph-.*|clickhouse.*"
    r"|ora_.*|oracle.*|sqlservr|db2sysc|scylla|influxd|prometheus|tikv-server|tidb-server|yb-.*|memcached|consul|vault"
    r"|minio|redpanda|beam\.smp|java"  # the last two run CouchDB, RabbitMQ, Cassandra, Kafka and ZooKeeper
)
_BATCH_TOOLS = re.compile(
    r"dd|cp|mv|cat|rm|tar|rsync|rclone|restic|borg|kopia|duplicity|find|du|grep|xargs|make|updatedb.*|clamscan|fio"
    r"|(g|b|pi|un)?zip2?|pigz|xz|zstd|sha\d+sum|md5sum|qemu-img|curl|wget"
)
_WRAPPERS = re.compile(r"(ba|da|z)?sh|sudo|su|runuser|timeout|flock|time|sleep|tini|dumb-init|init|catatonit|pause")


def is_database(name: str) -> bool:
    return _DATABASES.fullmatch(name) is not None


def may_be_paused(name: str, is_foreground: bool) -> bool:
    """Return whether it is safe to send SIGSTOP.

    An unknown program may be a server, or may hold a database's locks. And when a foreground job stops, its shell goes
    on to the next command, which may be to delete what the job was copying.
    """
    return _BATCH_TOOLS.fullmatch(name) is not None and not is_foreground


def is_wrapper(name: str) -> bool:
    """Return whether the program only starts others, and does no I/O of its own."""
    return _WRAPPERS.fullmatch(name) is not None
