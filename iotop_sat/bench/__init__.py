"""The only code that puts load on a disk: the fsync probe, queue depth sweep, fio suites and active baseline."""
