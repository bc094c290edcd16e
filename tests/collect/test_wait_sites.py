import pytest

from iotop_sat.collect.process_roles import role_in
from iotop_sat.collect.wait_sites import most_common_site, site_of
from iotop_sat.render.wait_sites import waits_for


def stack(*functions):
    return "".join(f"[<0>] {function}+0x12a/0x310\n" for function in functions)


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (["jbd2_log_wait_commit", "ext4_sync_file"], "journal commit"),
        (["xlog_wait_on_iclog", "xfs_log_force_seq", "xfs_file_fsync"], "journal commit"),
        (["balance_dirty_pages", "generic_perform_write"], "dirty"),
        (["folio_wait_bit_common", "filemap_get_pages", "filemap_read"], "page"),
        (["blk_mq_get_tag", "blk_mq_submit_bio", "iomap_dio_rw"], "free request"),
        (["folio_wait_bit_common", "__folio_lock_or_retry", "do_swap_page"], "swap"),
    ],
)
def test_a_kernel_stack_is_described_in_plain_words(functions, words):
    assert words in waits_for(site_of(stack(*functions)))


def test_wchan_is_used_when_the_stack_is_unreadable(tmp_path):
    for thread, wchan in enumerate(["balance_dirty_pages", "balance_dirty_pages", "jbd2_log_wait_commit", "0"]):
        (tmp_path / f"task/{thread}").mkdir(parents=True)
        (tmp_path / f"task/{thread}/wchan").write_text(wchan)
    assert most_common_site(str(tmp_path), "0123") == "dirty"


@pytest.mark.parametrize(
    ("title", "role"),
    [
        ("postgres: checkpointer ", "checkpointer"),
        ("postgres: 17/main: autovacuum worker shop", "autovacuum worker"),
        ("postgres: alice hunter2 10.0.0.7(5100) VACUUM", "VACUUM"),
        ("postgres: alice hunter2 10.0.0.7(5100) idle in transaction", None),
        ("mysqldump --password=hunter2", None),
    ],
)
def test_only_a_known_role_is_taken_from_a_process_title(title, role):
    assert role_in(title) == role
