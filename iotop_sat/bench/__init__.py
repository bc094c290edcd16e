"""The only code that loads a disk: the fsync probe, the depth sweep, the fio suites and the active baseline."""
