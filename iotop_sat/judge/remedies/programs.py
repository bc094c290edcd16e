"""What iosat knows about programs by their names, so that it never suggests pausing one that others depend on."""

from __future__ import annotations

import re

from iotop_sat.judge.blame.program import Program

_DATABASES = re.compile(
    r"postgres|postmaster|mysqld|mariadbd|mongo[ds]|(redis|valkey|keydb)-.*|etcd|k3s.*|cockroach|ceph-.*|clickhouse.*"
    r"|ora_.*|oracle.*|sqlservr|db2sysc|scylla|influxd|prometheus|tikv-server|tidb-server|yb-.*|memcached|consul|vault"
    r"|minio|redpanda|beam\.smp|java"  # the last two run CouchDB, RabbitMQ, Cassandra, Kafka and ZooKeeper
)
# Pausing one of these stops a whole machine, or every program that logs.
_INFRASTRUCTURE = re.compile(r"qemu.*|kvm|firecracker|systemd.*|r?syslog.*|auditd|sshd.*|dockerd|containerd.*|kubelet")
_BATCH_TOOLS = re.compile(
    r"dd|cp|mv|cat|rm|tar|rsync|rclone|restic|borg|kopia|duplicity|find|du|grep|xargs|make|updatedb.*|clamscan|fio"
    r"|(g|b|pi|un)?zip2?|pigz|xz|zstd|sha\d+sum|md5sum|qemu-img|curl|wget"
)


def is_database(name: str) -> bool:
    return _DATABASES.fullmatch(name) is not None


def may_be_paused(program: Program) -> bool:
    """Return whether the program is a batch job. An unknown one must have just started, and must not be committing."""
    if _BATCH_TOOLS.fullmatch(program.parent or program.name):
        return True
    if program.parent or program.role or is_database(program.name) or _INFRASTRUCTURE.fullmatch(program.name):
        return False
    return program.is_new and not program.syncs
