import pytest

from iotop_sat.collect.collectors.kernel_log import follow_log
from iotop_sat.collect.kmsg import CORRUPTION, FAILURE, REMARK, RESET_HISTORY, TIMEOUT, parse_record
from tests.support.trees import Tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I/O error, dev sdb, sector 8 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2", ("sdb", FAILURE)),
        ("blk_update_request: critical medium error, dev sda, sector 8 op 0x1:(WRITE) flags 0x0", ("sda", FAILURE)),
        ("print_req_error: I/O error, dev vda, sector 2048", ("vda", FAILURE)),
        ("Buffer I/O error on dev dm-0, logical block 7986, lost async page write", ("dm-0", FAILURE)),
        ("nvme nvme1: I/O tag 5 (1005) opcode 0x2 (I/O Cmd) QID 3 timeout, aborting", ("nvme1", TIMEOUT)),
        ("nvme nvme1: I/O tag 5 (1005) type 4 opcode 0x2 (I/O Cmd) QID 1 timeout", ("nvme1", TIMEOUT)),
        ("nvme nvme1: queue 2: timeout request 0x5 type 4", ("nvme1", TIMEOUT)),
        ("nvme nvme0: NVME-FC{0.3}: io timeout: opcode 0 fctype 1 (I/O Cmd) w10/11: x0/x0", ("nvme0", TIMEOUT)),
        ("sd 3:0:4:0: attempting task abort!scmd(0x1), outstanding for 30424 ms", ("3:0:4:0", TIMEOUT)),
        ("sd 2:0:0:0: [sdb] tag#3 abort", ("sdb", TIMEOUT)),
        ("ata3.00: cmd 60/08:00 tag 0 ncq dma 4096 in\\x0a  res 40/00:00 Emask 0x4 (timeout)", ("ata3.00", TIMEOUT)),
        ("ata3: hard resetting link", ("ata3", REMARK)),
        ("XFS (sdb1): Metadata CRC error detected at xfs_dir3_block_read_verify+0xd0/0x110", ("sdb1", CORRUPTION)),
        ("XFS (sdb1): Mounting V5 Filesystem", ("sdb1", RESET_HISTORY)),
        ("BTRFS error (device sda): bdev /dev/sdb errs: wr 0, rd 0, flush 0, corrupt 2, gen 0", ("sdb", REMARK)),
        ("INFO: task postgres:812 blocked for more than 120 seconds.", ("", REMARK)),
        ("invalid error, dev sda, sector 8 op 0x0:(READ) flags 0x0", None),
        ("nvme nvme1: queue 0: timeout request 0x5 type 4", None),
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


@pytest.mark.parametrize(
    "text",
    [
        "sd 2:0:1:0: attempting task abort! scmd(1)",
        "qla2xxx [0000:05:00.0]-801c:2: Abort command issued nexus=2:1:0 -- 2002.",
        "ata3.00: cmd 60/08:00 res 40/00:00 Emask 0x4 (timeout)",
    ],
)
def test_a_timeout_at_a_bus_address_is_charged_to_the_disk_there(tmp_path, text):
    tree = Tree(tmp_path)
    for name, place in {"sda": "ata30/host12/12:0:1:0", "sdb": "ata3/host2/2:0:1:0"}.items():
        tree.device(name, "8:0", below=place)
        tree.write(f"sys/block/{name}", "")
    tree.write("dev/kmsg", f"3,812,5000000,-;{text}")
    assert {name: each.timeout_s is not None for name, each in next(follow_log(tree.roots)).items()} == {"sdb": True}
