"""The thresholds that decide a verdict, with their reasons. docs/how-it-decides.md explains the rules that use them.

Suffixes give the unit: _S seconds, _MS milliseconds, _PCT percent, _BYTES bytes, _SHARE a fraction of 1, _MULTIPLE a
ratio, and _DEPTH a mean queue depth (iostat's aqu-sz). The limits of each class of disk are at the end.

A table in the documentation is generated from this file, so each constant needs a comment that can be read alone.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base.units import HOUR_S, KIB, MIB, MINUTE_S

# Sampling

# Tolerance when durations are compared. Samples are not evenly spaced, so three 1 s intervals may cover 2.99 s.
JITTER_S = 0.1
# Shorter intervals are added up to this length before they are judged, because they hold too few requests.
JUDGED_S = 1.0
# How far back a device's rules and its p95 look: long enough to estimate a tail, and short enough to be current.
WINDOW_S = 10.0
# The minimum number of intervals in a window, so that a rule can look back however long the intervals are.
WINDOW_SAMPLES = 3

# Alerts

# How long a change must last before an alert fires, changes kind or ends. This takes three 1 s intervals.
CONFIRM_S = 2.2
# Each good second cancels this many bad seconds of a pending alert. Bursts therefore add up to an alert if they take
# more than 20% of the time.
GOOD_TIME_WEIGHT = 0.25
# The most bad time that the good part of one interval can cancel, so that 1 bad minute in a 10-minute interval fires.
MAX_GOOD_TIME_CREDIT_S = 30
# The shortest gap that separates two occurrences of a problem. A single good 1 s interval does not.
MIN_GAP_S = 1.5
# A problem that comes back within this time is the same incident, so a flapping disk is reported once.
SAME_INCIDENT_S = 30
# An occurrence up to this long suggests flapping, so its alert is kept open for longer in case the problem returns.
SHORT_OCCURRENCE_S = 6
# A flapping alert stays open for this multiple of its longest gap so far, to bridge the next gap.
FLAP_HOLD_MULTIPLE = 1.5
# While an alert is active, its thresholds are lowered to this share, so that a figure at a threshold cannot flap.
HYSTERESIS_SHARE = 0.8
# This many disks that get the same problem at once are reported as one problem, as separate causes are unlikely.
SHARED_CAUSE_DISKS = 4

# Impact

# Below this queue depth, high latency never alerts, because programs spend very little time waiting.
MIN_DEPTH = 0.1
# At this queue depth something is waiting half of the time, which matters however few the requests are.
HIGH_IMPACT_DEPTH = 0.5
# Fewer requests per second than this are treated as housekeeping, and alert only at HIGH_IMPACT_DEPTH or more.
MIN_IOPS = 5
# A queue that keeps the device busy for less than this share of an interval may be only a burst.
BURST_BUSY_SHARE = 0.75
# If a slow device is busy for this share of an interval, the whole interval counts towards its alert. A less busy
# interval counts in proportion, so that a single slow request does not fire an alert.
FULL_DUTY_BUSY_SHARE = 1 / 3
# A device with requests outstanding for this share of the time counts as always busy. The rest allows for short gaps.
ALWAYS_BUSY_SHARE = 0.9
# In a log without timestamps, one report may cover minutes, so it fires an alert alone if the device was this busy.
UNTIMED_BUSY_SHARE = 0.5
# A first report of unknown length with less util than this may be an average of rare bursts, so it fires no alert.
RARE_BURSTS_UTIL_PCT = 10
# From this I/O pressure or iowait, programs are clearly waiting for disks.
WAITING_PCT = 20
# I/O pressure or iowait this far above what completed requests explain is a sign of a stall. One blocked task on
# 64 CPUs makes 1.6% iowait.
UNEXPLAINED_WAITING_PCT = 1
# Below this I/O pressure and iowait, no program is waiting. One blocked task on 256 CPUs makes 0.4% iowait.
NO_WAITING_PCT = 0.2

# Latency

# From this multiple of normal latency, requests have begun to queue. Published latency curves begin to bend here.
QUEUEING_MULTIPLE = 1.4
# The queue depth from which a device counts as queueing: requests overlap about half of the time.
QUEUEING_DEPTH = 1.5
# From this multiple of normal latency, a device is saturated if its queue is also this many requests deep. That is
# past the knee of published latency curves.
SATURATED_MULTIPLE = 3.0
# From this multiple of normal latency, a device with no queue is slow. It is above 3 because a healthy disk's latency
# can triple between night and day.
SLOW_MULTIPLE = 4.0
# From this multiple of normal latency, a fast disk is slow even if the rise is less than MIN_RISE_MS. Power saving can
# cause a small rise, but not one of this multiple.
FAST_DISK_MULTIPLE = 6.0
# For each operation, the smallest rise above normal latency that counts as slow. Cache flushes, fsyncs and NFS calls
# need a larger rise, because they vary widely on healthy systems.
MIN_RISE_MS = {"read": 1, "write": 1, "mixed": 1, "flush": 5, "fsync": 25, "call": 30}
# A healthy hard disk can take this long when it seeks, however fast it has been when serving from its cache.
SEEK_MS = 15
# A disk whose IOPS under a queue have fallen by more than this factor is slow and not saturated. A saturated disk
# still completes as many requests as it did before.
IOPS_DROP_MULTIPLE = 2.0
# Against a reference that was measured under load, latency may grow in proportion to IOPS, up to this factor.
MAX_GROWTH_MULTIPLE = 3.0
# The transfer rate used to allow extra time for large requests. It is 20 MB/s, and every healthy disk is faster.
SLOWEST_BYTES_PER_MS = 20_000
# From this queue depth, latency is mostly time in the queue, whatever the size of the requests.
DEEP_QUEUE_DEPTH = 8
# This queue depth is enough evidence of overload to name a culprit. It multiplies latency even on a healthy disk.
FLOOD_DEPTH = 16

# Baselines

# All requests up to this size count as similar, because their transfer time is negligible.
SMALL_BYTES = 8 * KIB
# Request sizes, read/write mixes and rates within this factor are similar: a doubling, plus a margin for rounding.
SIMILAR_MULTIPLE = 2.1
# Above this many cache flushes per write, a workload counts as flushing, because flush time dominates w_await.
FLUSHING_SHARE = 0.1
# When read/write mixes are compared, shares of the bytes below this count as equal: they barely affect await.
MIN_MIX_SHARE = 0.03
# The highest mean queue depth that counts as low load: about one request at a time.
LOW_LOAD_DEPTH = 1.2
# The highest queue depth, averaged over the device's busy time only, that counts as low load. It excludes bursts.
LOW_LOAD_BUSY_DEPTH = 2.0
# The minimum number of requests in a baseline, for their mean latency to be precise enough.
MIN_REQUESTS = 50
# The minimum total latency of a baseline's requests. The kernel counts whole milliseconds, so the error is within 5%.
MIN_TOTAL_MS = 20
# Latencies within this factor are the same level. A healthy disk varies by less than this from second to second.
SAME_LEVEL_MULTIPLE = 1.5
# Latency at this multiple of normal or more is never learned, because it may be the start of a problem.
MAX_LEARNED_MULTIPLE = 2.5
# A learned latency level is refined for this long and then frozen, so that a slow decline is not learned as normal.
SETTLED_S = 20
# A latency level above the class's healthy limit is not used as normal if it lasted less than this share of the time.
RARE_SHARE = 0.1
# A latency level that has lasted this long is evidence that the level is normal for the device.
LONG_HISTORY_S = 2 * HOUR_S
# The average latency since boot is evidence of what is normal for the device if it covers this many requests.
LONG_HISTORY_REQUESTS = 10_000
# The average since boot is ignored from this many requests. At 20 ms each, they overflow the kernel's 32-bit total.
WRAPPED_REQUESTS = 2e8
# An interval in sysstat's archive is part of the current incident only if it had this share of the current latency.
SAME_INCIDENT_SHARE = 0.3

# Peers

# Loads within this factor count as the same. A disk's only peer must match this closely, unless the two are in one
# array. With more peers, a similar load is enough.
SAME_LOAD_MULTIPLE = 1.25
# A disk is an outlier at this multiple of its peers' median latency, averaged over LONG_HISTORY_S. This value flagged
# no healthy drive in the Perseus data set.
OUTLIER_MULTIPLE = 1.5
# The shortest history in which outliers are looked for. After this time, a disk must be 13 times slower than its peers.
# The multiple then falls to OUTLIER_MULTIPLE as the history grows.
OUTLIER_AFTER_S = 5 * MINUTE_S
# If more than this share of a group of disks is slow, it may be two kinds of hardware. A slow disk is then compared
# only with disks that have a similar load.
OUTLIER_SHARE = 0.25
# An outlier must also be slow over this recent time, which is long enough to bridge the pauses between its spikes.
OUTLIER_RECENT_S = 20 * MINUTE_S

# Stalls

# A device is stalled if it has requests outstanding and completes none for this long. No healthy device does that.
STALLED_S = 1.0
# This queue depth with no completions means that a request was stuck throughout. It is 1, less some rounding.
STUCK_DEPTH = 0.9
# Requests of this size or more count as large. They may complete in batches, so a longer pause is not yet a stall.
LARGE_BYTES = 128 * KIB
# The longest pause between batches of large requests that is not a stall.
MAX_BATCH_GAP_S = 3.0
# A partial stall needs this many times more requests outstanding than the completed requests explain. No ordinary
# burst stays that high for two samples.
BACKLOG_MULTIPLE = 10
# An NFS server with only one call outstanding is stalled after this long, plus the time to write out what is under
# writeback. The call may be a COMMIT, which can take over a second on a healthy server.
SINGLE_CALL_S = 3.0
# The longest that a single NFS call is assumed to be a large COMMIT.
MAX_COMMIT_S = 30

# Throttling, failures, filesystems and blocked tasks

# A cgroup is throttled at this share of its I/O limit. The kernel releases requests in time slices, so the rate in any
# one second can fall a little short of the limit.
AT_LIMIT_SHARE = 0.9
# How long a failed request keeps its alert firing. It bridges the kernel log's rate limit of 10 lines in 5 s.
FAILURE_S = 7
# A SCSI driver also counts errors that it retries with success. If the kernel log cannot be read, errors for this share
# of all requests are taken for failures.
FAILING_SHARE = 0.5
# How long a timeout keeps its alert firing. The next timeout takes 30 s to happen.
TIMEOUT_S = 33
# A kernel log line from more than this long before a problem began is assumed to be unrelated.
KERNEL_LINE_S = 60
# A filesystem is full when at most this many bytes or inodes are free. Writes begin to fail a little before zero.
FULL_FREE = {"space": 4 * MIB, "inodes": 4}
# A full filesystem must also have at most this share free, because a small one can be under FULL_FREE by design.
FULL_SHARE = 0.005
# Filesystems with fewer bytes or inodes than this are ignored. Containers mask directories with a tiny, full tmpfs.
MIN_TOTAL = {"space": MIB, "inodes": 10}
# For each share of free space, how soon a filesystem must be due to run out to be reported as filling. The time is
# shorter when more is free, because any large copy would fill a filesystem if it never ended.
FILLING_WITHIN_S = {0.1: HOUR_S, 0.33: 10 * MINUTE_S, 1.0: 2 * MINUTE_S}
# From this memory pressure, reading evicted pages back is a problem. The kernel counts such a read as pressure only if
# the page was in active use when it was evicted.
MEMORY_PRESSURE_PCT = 10
# How long a task must be blocked to be reported. By then, a stalled device that explains it has been reported.
BLOCKED_S = 1.6
# Without root, what a task waits for can be hidden. For this long, a disk that is busy writing is assumed to be why.
HIDDEN_WAIT_S = 30

# Drives and pools

# During an alert, a drive or a ZFS pool is asked about itself at most this often, because asking can slow it down.
QUERY_PERIOD_S = 60
# An answer from a drive or a pool describes the present for this long, which allows for one late or missed query.
FRESH_ANSWER_S = 150
# A drive is reported for this long after its count of media errors rose. Old errors that do not grow are no fault.
MEDIA_ERRORS_S = 24 * HOUR_S
# A thermal or cloud limit is named as the cause if the drive was at it for this much of the time between two queries.
LIMITED_PCT = 10
# A ZFS transaction group is slow if it takes this long to sync. One is due every 5 s, and a scrub may use all of that.
SLOW_TXG_S = 10

# Causes

# The share of the whole from which a part matters: discards, a rebuild, a lower layer, a file or a second suspect.
MAIN_SHARE = 0.25
# A rate is flat if it varies by about this share at most. A quota is that steady, and a hardware limit seldom is.
FLAT_SHARE = 0.02
# A flat rate within this share of a round figure, such as 3000 IOPS, is taken for a quota.
ROUND_SHARE = 0.003
# A flat rate within this share of a cloud provider's published quota is taken for that quota.
KNOWN_QUOTA_SHARE = 0.03

# Blame

# The time that a program's share of disk time covers: long enough for several bursts, and short enough to be current.
BLAME_S = 5.0
# A load may build up for this long before latency shows it, so this time before a problem is not used for comparison.
RAMP_S = 2
# The share of disk time from which a program is named as the culprit with no other evidence.
DOMINANT_SHARE = 0.5
# The share of disk time from which a program is named if there is other evidence, such as that it has just started.
LIKELY_SHARE = 0.3
# The share of disk time from which a program is named if the trace shows that its load grew when the problem began.
GROWN_SHARE = 0.15
# A program with less than this share of disk time does not count as a rival to the main suspect.
NOTICEABLE_SHARE = 0.1
# The share of disk time from which a database's maintenance worker, such as VACUUM, is named. It is low because the
# database's clients write out most of the log that the worker generates.
MAINTENANCE_SHARE = 0.05
# A maintenance worker that makes no request for this long has finished. Pauses of several seconds are normal.
MAINTENANCE_SILENT_S = 15
# A program is listed as a victim if it spends this share of its own time waiting for the device.
VICTIM_WAITING_SHARE = 0.05
# A program's load has grown if it makes this many times more requests than before. A steady load varies by less.
MORE_REQUESTS_MULTIPLE = 1.25
# A device's load has grown if its IOPS rise by this factor. It is small because a busy device cannot do much more.
MORE_IOPS_MULTIPLE = 1.1
# A load has grown if its throughput rises by this factor. It is large because request sizes vary more than counts do.
MORE_BYTES_MULTIPLE = 2.0
# From this mean request size, a program moves data in bulk. It is several times the size of a database's page.
BULK_BYTES = 32 * KIB
# The minimum of dirty and writeback pages for a load to count as writeback. A working host always has some.
MIN_WRITEBACK_BYTES = 16 * MIB
# A buffered writer may have started this long before its load reaches the disk. It is the kernel's default for how long
# a page stays dirty.
DIRTY_EXPIRY_S = 30
# A deleted file that is still open is named as a cause of a full filesystem from this share of its size.
DELETED_SHARE = 0.01

# Programs' own limits

# A limit on a percentile is broken only if this many calls exceed it within BLAME_S. One may be an outlier.
MIN_CALLS_OVER_LIMIT = 3
# If this share of the calls exceed a limit on a percentile, the alert fires after CONFIRM_S, and not WINDOW_S.
CLEAR_BREACH_SHARE = 0.1
# An fsync this long is counted for every program. It is the default election timeout of etcd.
LONG_FSYNC_MS = 1000
# An fsync this long is mentioned in a summary. It is the default heartbeat interval of etcd.
NOTABLE_FSYNC_MS = 100

# Remedies and recovery

# A suggested limit is this share of the culprit's present rate. The kernel releases a limited cgroup's requests in
# bursts, which then take too little of the time to fire an alert.
LIMIT_SHARE = 0.1
# How long after an incident its victim's recovery is shown, and a new limit on its culprit is taken to be the cure.
RECOVERY_S = 60
# Such a limit stays intended until its cgroup has run below it for this long.
CAP_MEMORY_S = HOUR_S

# Where else to look

# How long the evidence against another resource must last before it is shown. This takes two 1 s intervals.
LEAD_S = 2.0
# From this share of CPU time, not counting niced work, the CPUs are saturated if programs are also waiting for them.
CPU_BUSY_PCT = 90
# A cgroup is at its CPU limit if it uses up its quota in this share of its periods. Short bursts do so in a few.
CPU_THROTTLED_PCT = 50
# From this share of CPU time, steal slows a virtual machine noticeably. A few percent is normal on shared hardware.
STEAL_PCT = 10
# A load must have run for this long without a break for its end to be worth mentioning.
STEADY_LOAD_S = 8
# A load has stopped if it falls to this share of its IOPS. Logs and housekeeping go on without it.
STOPPED_SHARE = 0.1
# How long a stopped load is mentioned for. After that, the quiet is probably normal.
STOPPED_LOAD_S = 2 * MINUTE_S

# Checks, summaries and reports

# A span of time gets no all-clear if more than this time, or more than half of the span, could not be judged. The
# allowance keeps one odd interval from deciding the result.
MAX_UNKNOWN_S = 10

# Classes of disk

ClassName = Literal["nvme", "ssd", "cloud", "spinning", "unknown"]


class DeviceClass(NamedTuple):
    """The limits for one class of disk, for a small request with no cache flush.

    docs/how-it-decides.md lists the sources of the figures.
    """

    name: ClassName
    usual_ms: tuple[float, float]  # the range of published latencies, at one request at a time
    healthy_ms: float  # up to this latency, the disk is not what makes a server slow
    saturated_ms: float  # from this latency, a disk with a queue is saturated; about 3 times an ordinary latency
    slow_ms: float  # no healthy disk of the class takes this long
    flush_ms: float  # the longest healthy cache flush
    bytes_per_ms: float  # how fast an ordinary disk of the class transfers a single request


# The limits for local NVMe flash.
NVME = DeviceClass("nvme", (0.01, 0.3), healthy_ms=2, saturated_ms=5, slow_ms=5, flush_ms=10, bytes_per_ms=300_000)
# The limits for SATA and SAS flash.
SSD = DeviceClass("ssd", (0.1, 1), healthy_ms=4, saturated_ms=10, slow_ms=10, flush_ms=10, bytes_per_ms=150_000)
# The limits for cloud volumes. They are wide because a provider uses one model name for flash and for hard disks.
CLOUD = DeviceClass("cloud", (0.3, 10), healthy_ms=10, saturated_ms=25, slow_ms=30, flush_ms=5, bytes_per_ms=100_000)
# The limits for hard disks.
SPINNING = DeviceClass(
    "spinning", (4, 25), healthy_ms=25, saturated_ms=40, slow_ms=60, flush_ms=30, bytes_per_ms=100_000
)
# The limits for a disk of unknown class. It is healthy only at a latency that is healthy for most disks, and slow only
# at a latency that is slow for any disk.
UNKNOWN = DeviceClass(
    "unknown", (0.1, 22), healthy_ms=6, saturated_ms=25, slow_ms=80, flush_ms=10, bytes_per_ms=100_000
)
# The limits for a device known only by a name like nvme0n1. It is flash or a cloud volume, and never a hard disk.
UNKNOWN_NVME = UNKNOWN._replace(usual_ms=(NVME.usual_ms[0], CLOUD.usual_ms[1]), slow_ms=CLOUD.slow_ms)
# The classes of disk, by name.
CLASSES = {each.name: each for each in (NVME, SSD, CLOUD, SPINNING, UNKNOWN)}
