import pytest

from iotop_sat.collect.kmsg import MessageKind, parse_record

FAILURE, TIMEOUT, REMARK, RESET_HISTORY = MessageKind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I/O error, dev sdb, sector 8 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2", ("sdb", FAILURE)),
        ("blk_update_request: critical medium error, dev sda, sector 8 op 0x1:(WRITE) flags 0x0", ("sda", FAILURE)),
        ("print_req_error: I/O error, dev vda, sector 2048", ("vda", FAILURE)),
        ("Buffer I/O error on dev dm-0, logical block 7986, lost async page write", ("dm-0", FAILURE)),
        ("nvme nvme1: I/O tag 5 (1005) opcode 0x2 (I/O Cmd) QID 3 timeout, aborting", ("nvme1", TIMEOUT)),
        ("md/raid:md0: Disk failure on vdd, disabling device.", ("md0", REMARK)),
        ("EXT4-fs (loop3): Remounting filesystem read-only", ("loop3", REMARK)),
        ("nfs: server files not responding, still trying", ("files", REMARK)),
        ("loop3: detected capacity change from 0 to 4096", ("loop3", RESET_HISTORY)),
        ("critical target error, dev sda, sector 8 op 0x3:(DISCARD) flags 0x0", None),
        ("operation not supported error, dev loop0, sector 8 op 0x1:(WRITE) flags 0x0", None),
        ("nvme nvme0: I/O 12 QID 2 timeout, completion polled", None),
        ("eth0: link is up", None),
    ],
)
def test_a_line_is_parsed_into_its_subject_and_kind(text, expected):
    message = parse_record(f"3,812,5000000,-;{text}")
    assert (message and (message.subject, message.kind)) == expected


def test_a_line_written_from_user_space_is_ignored():
    assert parse_record("11,812,5000000,-;I/O error, dev sdb, sector 8 op 0x0:(READ) flags 0x0") is None
