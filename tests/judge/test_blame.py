from iotop_sat.data.processes import ProcessIo, WhoScanned
from iotop_sat.judge.blame import blame

BACKUP = ProcessIo(1, "backup", write_bytes_s=9e8, devices=("sda",))
WAL = ProcessIo(2, "wal", write_bytes_s=1e5, blocked_threads=1, devices=("sda",))
JOURNAL = ProcessIo(3, "jbd2", blocked_threads=1, kernel_thread=True)
ELSEWHERE = ProcessIo(4, "other", write_bytes_s=5e9, devices=("sdb",))


def test_the_heavy_writer_causes_and_the_committer_waits():
    found = blame(WhoScanned((JOURNAL, WAL, ELSEWHERE, BACKUP)), ["sda"], 9e8)
    assert (found.causing, found.waiting) == ([BACKUP], [WAL, JOURNAL])


def test_a_small_writer_is_not_blamed_because_the_real_cause_is_hidden():
    assert blame(WhoScanned((WAL,), unreadable=80), ["sda"], 9e8).causing == []
