"""Every threshold that affects a verdict, with its reason. docs/method.md explains the rules that use them.

Suffixes give the unit: _S seconds, _MS milliseconds, _PCT percent, _BYTES bytes, _SHARE a fraction of 1, _MULTIPLE a
ratio, and _DEPTH a mean queue depth (iostat's aqu-sz). The limits of each class of disk are at the end.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base.units import HOUR_S, KIB, MIB, MINUTE_S

# The window

JITTER_S = 0.1  # samples are never exactly evenly spaced, so three one-second samples may cover 2.99 s
JUDGED_S = 1.0  # shorter samples are added up to this length, because a fraction of a second holds too few requests
WINDOW_S = 10.0  # how far back a device's rules and its p95 look: enough requests for a tail, and still about now
WINDOW_SAMPLES = 3  # the least that a window keeps, so that a rule can look back at any sampling interval

# Alerts

CONFIRM_S = 2.2  # an alert fires, changes kind or ends after this long: three one-second samples
CALM_WEIGHT = 0.25  # calm time counts this much against a pending alert, so bursts add up above 20% of the time
MAX_CALM_S = 30  # the most that one long sample's calm time counts, so a bad minute in a 10-minute sample still fires
MIN_GAP_S = 1.5  # one good sample does not split an occurrence in two
REMEMBER_S = 30  # a problem that comes back within this time is the same incident
BRIEF_S = 6  # after an occurrence shorter than this, the alert waits to see whether it comes back...
WAIT_GAPS_MULTIPLE = 1.5  # ...for this many times the longest gap so far
HYSTERESIS_SHARE = 0.8  # while an alert is active its limits are this much lower, so a figure at a limit cannot flap
TOGETHER_DISKS = 4  # this many disks that get the same problem at once are unlikely to have separate causes

# Impact

MIN_DEPTH = 0.1  # below this, programs spend so little time waiting that no latency matters
HELD_UP_DEPTH = 0.5  # something waits half of the time, which matters however few the requests are
MIN_IOPS = 5  # fewer requests than this are housekeeping, unless they reach HELD_UP_DEPTH
BURST_BUSY_SHARE = 0.75  # a queue that keeps the device busy for less of a sample than this may be only a burst
FULL_DUTY_BUSY_SHARE = 1 / 3  # a slow device that is this busy alerts at full speed; one lone outlier takes longer
ALWAYS_BUSY_SHARE = 0.9  # the device had requests outstanding nearly all the time
WAITING_PCT = 20  # I/O pressure or iowait from which programs clearly wait for disks
UNEXPLAINED_WAITING_PCT = 1  # beyond what the working disks explain: one blocked task on 64 CPUs makes 1.6% iowait
NO_WAITING_PCT = 0.2  # below this nothing waits; one blocked task on 256 CPUs makes 0.4% iowait

# Latency

QUEUEING_MULTIPLE = 1.4  # of normal: where published latency curves begin to bend
QUEUEING_DEPTH = 1.5  # requests meet each other about half of the time
SATURATED_MULTIPLE = 3.0  # of normal: past the knee of those curves. A queue must be as deep to explain it
SLOW_MULTIPLE = 4.0  # with no queue it takes more, as latency can triple between night and day on a healthy disk
FAST_DISK_MULTIPLE = 6.0  # power saving can add less than MIN_RISE_MS to a fast disk, but never multiplies it by this
# How much longer than normal each operation must also take. Flushes, fsyncs and NFS calls vary widely by nature.
MIN_RISE_MS = {"read": 1, "write": 1, "mixed": 1, "flush": 5, "fsync": 25, "call": 30}
SEEK_MS = 15  # a hard disk takes up to this when it seeks, however fast it has been from its cache
PACE_MULTIPLE = 2.0  # a saturated disk still does what it did before; one that does under half of that is slow
MAX_GROWTH_MULTIPLE = 3.0  # more IOPS excuse as much more latency against a level seen under load, up to this
SLOWEST_BYTES_PER_MS = 20_000  # 20 MB/s: every healthy disk transfers faster
DEEP_DEPTH = 8  # here latency is mostly queueing, whatever the size of the requests
FLOOD_DEPTH = 16  # whoever holds such a queue makes others wait many times as long, however healthy the disk is

# What is normal

SMALL_BYTES = 8 * KIB  # below this, transfer time is negligible, so all small requests are similar
SIMILAR_MULTIPLE = 2.1  # sizes, mixes and rates within this factor are similar: a doubling, and a little for rounding
FLUSHING_SHARE = 0.1  # flushes for each write, from which their time dominates w_await
MIN_MIX_SHARE = 0.03  # in a combined await, a direction with less of the bytes than this hardly shows
LOW_LOAD_DEPTH = 1.2  # low load is one request at a time, give or take...
LOW_LOAD_BUSY_DEPTH = 2.0  # ...and under two while the device is busy, which rules out bursts
MIN_REQUESTS = 50  # for a mean to be precise enough to keep
MIN_TOTAL_MS = 20  # the kernel counts whole milliseconds, so 20 of them keep the rounding error within 5%
SAME_LEVEL_MULTIPLE = 1.5  # healthy latency wanders by less than this from second to second
MAX_LEARNED_MULTIPLE = 2.5  # latency this far above normal is the start of trouble, and is never learned
SETTLED_S = 20  # a level is refined for this long and then frozen, so that a slow decline cannot drag it along
RARE_SHARE = 0.1  # a level beyond the class's limit that was held for less of the time than this was trouble
LONG_PAST_S = 2 * HOUR_S  # so long at one level is evidence that the level is normal for the device
LONG_PAST_REQUESTS = 10_000  # and so is an average since boot of this many requests
WRAPPED_REQUESTS = 2e8  # at 20 ms each, so many requests overflow the kernel's 32-bit total of milliseconds
SAME_TROUBLE_SHARE = 0.3  # of the present latency: in sysstat's archive, a milder past is not this incident

# Peers

TWIN_MULTIPLE = 1.25  # two unrelated disks are peers only if their load is this alike; three need only be similar
OUTLIER_MULTIPLE = 1.5  # of the peers' median, over LONG_PAST_S. It flagged no healthy drive in the Perseus data set
OUTLIER_AFTER_S = 5 * MINUTE_S  # less than this says nothing; the multiple needed falls from 13 here to 1.5
OUTLIER_SHARE = 0.25  # of a group: if more of it is slow and has a different load, it is two kinds of hardware
OUTLIER_RECENT_S = 20 * MINUTE_S  # it must be slow over this time too, which bridges the pauses between its spikes

# Stalls

STALLED_S = 1.0  # no healthy device holds every request for this long...
LARGE_BYTES = 128 * KIB  # ...unless requests of this size or more have been ending in batches,
MAX_BATCH_GAP_S = 3.0  # and then not for longer than this
BACKLOG_MULTIPLE = 10  # of the depth that completed requests explain: no ordinary burst reaches it in two samples

# Rules for what the collectors read

AT_LIMIT_SHARE = 0.9  # of a cgroup's limit: the kernel releases requests in slices, so one second falls a little short
FAILURE_S = 7  # a failed request stands for this long, as the kernel logs at most ten lines in five seconds
TIMEOUT_S = 33  # a timeout stands for longer, as the next one takes 30 s to happen
KERNEL_LINE_S = 60  # a kernel log line from longer before a problem began is about something else
FULL_FREE = {"space": 4 * MIB, "inodes": 4}  # writes begin to fail a little before the last block or inode
FULL_SHARE = 0.005  # a small filesystem has less than FULL_FREE by design, so it must be under this share too
MIN_TOTAL = {"space": MIB, "inodes": 10}  # containers hide folders behind a smaller tmpfs, which is always full
# By the share that is free, how soon a filesystem must run out. Any copy would fill an empty one if it went on.
FILLING_WITHIN_S = {0.1: HOUR_S, 0.33: 10 * MINUTE_S, 1.0: 2 * MINUTE_S}
MEMORY_PRESSURE_PCT = 10  # the kernel counts a wait here only if the page was in active use when it was evicted
BLOCKED_S = 1.6  # by then a stalled device has been reported as such
HIDDEN_WAIT_S = 30  # without root, a blocked task is taken to wait for a disk that is writing, for this long

# Causes

MAIN_SHARE = 0.25  # of the whole, for a part to matter: discards, a rebuild, a lower layer, a file or a second suspect
FLAT_SHARE = 0.02  # a quota holds a rate this steady, and hardware's own limit seldom does
ROUND_SHARE = 0.003  # how near a flat rate must be to a round figure
KNOWN_QUOTA_SHARE = 0.03  # and to a cloud provider's published quota

# Blame. A share here is of the time that requests spent in the device

BLAME_S = 5.0  # what a share covers: several of a program's bursts, and still about now
RAMP_S = 2  # a load may build up for this long before latency shows it
DOMINANT_SHARE = 0.5  # names a program with no other sign
LIKELY_SHARE = 0.3  # with one more sign, such as that it is new
GROWN_SHARE = 0.15  # when the trace shows that its load is what changed
NOTICEABLE_SHARE = 0.1  # a program with less is no rival to the main suspect
MAINTENANCE_SHARE = 0.05  # for a database's VACUUM and the like, as its clients write out most of the log that it makes
MAINTENANCE_SILENT_S = 15  # such work pauses for seconds; after this long without a request it has ended
VICTIM_WAITING_SHARE = 0.05  # of its own time, for a program to be listed as waiting
MORE_REQUESTS_MULTIPLE = 1.25  # more than one program's steady load wanders
MORE_IOPS_MULTIPLE = 1.1  # the same for a whole device, which has less room to grow
MORE_BYTES_MULTIPLE = 2.0  # the size of requests wanders more than their number
BULK_BYTES = 32 * KIB  # for a mean request: several times a database's page
MIN_WRITEBACK_BYTES = 16 * MIB  # a working host has some dirty pages at any time

# Reviews of a span of time

MAX_UNKNOWN_S = 10  # one odd sample proves nothing, but more unknown time than this, or half the span, is no all-clear

ClassName = Literal["nvme", "ssd", "cloud", "spinning", "unknown"]


class DeviceClass(NamedTuple):
    """The latencies are those of a small request with no cache flush. docs/method.md has the sources."""

    name: ClassName
    usual_ms: tuple[float, float]  # what published measurements find, one request at a time
    healthy_ms: float  # up to here, the disk is not what makes a server slow
    saturated_ms: float  # from here with a queue, about three times an ordinary latency, it is saturated
    slow_ms: float  # no healthy disk of the class takes this long
    flush_ms: float  # the longest healthy cache flush
    bytes_per_ms: float  # how fast an ordinary one transfers a single request


NVME = DeviceClass("nvme", (0.01, 0.3), healthy_ms=2, saturated_ms=5, slow_ms=5, flush_ms=10, bytes_per_ms=300_000)
SSD = DeviceClass("ssd", (0.1, 1), healthy_ms=4, saturated_ms=10, slow_ms=10, flush_ms=10, bytes_per_ms=150_000)
# A provider's model name is the same for its flash volumes and its spinning ones.
CLOUD = DeviceClass("cloud", (0.3, 10), healthy_ms=10, saturated_ms=25, slow_ms=30, flush_ms=5, bytes_per_ms=100_000)
SPINNING = DeviceClass(
    "spinning", (4, 25), healthy_ms=25, saturated_ms=40, slow_ms=60, flush_ms=30, bytes_per_ms=100_000
)
# A disk of unknown class is cleared only where most disks would be, and blamed only where any would be.
UNKNOWN = DeviceClass(
    "unknown", (0.1, 22), healthy_ms=6, saturated_ms=25, slow_ms=80, flush_ms=10, bytes_per_ms=100_000
)
# A device that is known only by a name like nvme0n1 is flash or a cloud volume, and never a hard disk.
UNKNOWN_NVME = UNKNOWN._replace(usual_ms=(NVME.usual_ms[0], CLOUD.usual_ms[1]), slow_ms=CLOUD.slow_ms)
CLASSES = {each.name: each for each in (NVME, SSD, CLOUD, SPINNING, UNKNOWN)}
