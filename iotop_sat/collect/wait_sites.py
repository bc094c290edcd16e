"""Classifies what a task waits for by the kernel functions on its stack. `render/wait_sites` has the display text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from iotop_sat.collect.files import read_text

# The first pattern that matches anywhere on the stack applies. So a specific reason, such as swap, is listed before
# the generic mechanism that it waits through, such as a page lock.
_SITES = {
    "swap": r"do_swap_page|shmem_swapin",
    # Forks and exits wait on the same sort of lock as writes to a frozen filesystem do.
    "frozen": r"(?s)\A(?!.*(cgroup|copy_process|exit_signals)).*(percpu_rwsem_wait|__sb_start_write)",
    "discard": r"issue_discard|ext4_trim_|xfs_trim_|xfs_ioc_trim|btrfs_trim_|blk_ioctl_discard",
    "cost": r"ioc_rqos_throttle|iolatency",
    "dirty": r"balance_dirty_pages",
    "memory": r"reclaim_throttle|handle_over_high|try_to_free_",
    "request": r"blk_mq_get_tag",
    "queue-limit": r"rq_qos_wait|wbt_wait",
    "raid": r"md_write_start|md_super_wait|wait_barrier|raid5_get_active_stripe",
    "journal": r"jbd2_log_wait_commit|jbd2_journal_commit|do_get_write_access|wait_transaction_locked|xlog_"
    r"|wait_current_trans|wait_log_commit|btrfs_commit_transaction",
    "zfs": r"zil_commit|txg_wait_|dmu_tx_(wait|delay)|zio_wait|\bzpl_|cv_(timed)?wait_common",
    "nfs": r"rpc_wait_bit|nfs4?_\w*(wait|delay|read|write|lookup|revalidate)",
    "fuse": r"request_wait_answer",
    "flush": r"blkdev_issue_flush",
    "writeback": r"wait_writeback|wait_on_page_writeback|wb_wait_for_completion|filemap_fdatawait|wait_ordered_",
    "page-read": r"filemap_read|filemap_fault|filemap_get_pages|generic_file_buffered_read",
    "metadata": r"xfs_buf_|wait_on_buffer|lock_buffer",
    "direct": r"iomap_dio_rw|submit_dio_bio_wait|blkdev_direct_IO",
    "lock": r"rwsem_down_|\A\S* ?(ext4_file_write_iter|ext4_buffered_write_iter|xfs_ilock)",
    "page": r"folio_wait_bit|wait_on_page_bit|lock_page|folio_lock",
    "device": r"submit_bio_wait|io_schedule|io_getevents|read_events",
}
_PATTERNS = {site: re.compile(pattern) for site, pattern in _SITES.items()}


def site_of(stack: str) -> str | None:
    """Return the wait site for the text of /proc/PID/stack or the single function in wchan, or None if unknown.

    >>> site_of("[<0>] folio_wait_bit_common+0x12a/0x310\\n[<0>] filemap_fault+0x5c0/0x9e0"), site_of("do_nanosleep")
    ('page-read', None)
    """
    return next((site for site, pattern in _PATTERNS.items() if pattern.search(stack)), None)


def stack_of(thread_directory: str) -> str:
    """Return a thread's kernel stack, or else its wchan, or "" if neither is available.

    Only root may read a stack. Other users can read wchan for their own tasks, and on Linux 5.10 not even that.
    """
    stack = read_text(f"{thread_directory}/stack") or read_text(f"{thread_directory}/wchan") or ""
    return "" if stack == "0" else stack


def most_common_site(process_directory: str, threads: Iterable[str]) -> str | None:
    stacks = (stack_of(f"{process_directory}/task/{thread}") for thread in threads)
    counts = Counter(filter(None, map(site_of, stacks)))
    return max(counts, key=lambda site: counts[site], default=None)
