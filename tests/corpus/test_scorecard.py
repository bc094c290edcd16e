"""The judge must get every entry of the corpus right in every variant, except for the known misses."""

import pytest

from tests.corpus import entries
from tests.corpus.scoring import scores_of

# Wrong verdicts that no general rule has fixed, each with its reason. Maps an entry to (variants, kinds of fault).
KNOWN_MISSES = {
    # The only evidence is one 10-second sample.
    "bursts": ({"10 s"}, "missed"),
    # The incident's first sample is half healthy and gives the wrong kind, which lasts into the second sample.
    "pg_degraded": ({"5 s"}, "missed"),
    "lab_btrfs_is_scrubbed_and_loses_a_member": ({"5 s"}, "missed"),
    # The healthy phase has a few seconds of 16 ms writes, which fill one sample.
    "postgres_beside_checkpoint": ({"5 s"}, "needlessly unknown"),
    # The disk has two problems, and the stall ends for two seconds between two timeouts.
    "lab_requests_that_time_out": ({"recorded", "late", "no root"}, "flickers"),
    # In the last seconds the number of dirty pages no longer falls, so writeback is not seen to be the cause.
    "lab_writeback_that_outlasts_its_writer": ({"recorded", "late"}, "wrong cause"),
    # Cut to start in the first overload, the only baseline is learned from the capped reader's bursts, and is too high.
    "capped_reader_traced": ({"late"}, "missed"),
    "capped_reader_untraced": ({"late"}, "missed"),
    # No culprit is named in these variants, so the limit that is then put on it is not known to be intended.
    "lab_a_buffered_writer_on_a_partition_is_limited": ({"late", "no root"}, "false alarm"),
    "lab_a_service_on_a_volume_is_limited_through_systemd": ({"no root"}, "false alarm"),
    # MariaDB is the disk's only user, and its load had changed before the recording began.
    "maria_alter_late": ({"recorded", "2 s", "5 s", "10 s"}, "culprit not named"),
    # Latency begins at 3 ms, which is healthy for a disk of unknown class and only 2.4 times the average since boot.
    "long_decline_at_a_steady_rate": ({"late"}, ("false all-clear", "flickers")),
}


@pytest.mark.parametrize("name", entries.names())
def test_entry_has_only_its_known_misses(name):
    faults = {variant: each.faults for variant, each in scores_of(name).items() if each.faults}
    variants, kinds = KNOWN_MISSES.get(name, (set(), ()))
    assert faults.keys() == variants, faults
    assert all(fault.startswith(kinds) for each in faults.values() for fault in each), faults
