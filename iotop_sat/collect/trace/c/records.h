/* The BPF maps and the structs stored in them. rows.py mirrors `charge`, `row` and `tally`. */
#pragma once
#include "kernel.h"

#define NAME_BYTES 16      /* TASK_COMM_LEN */
#define DISK_NAME_BYTES 32 /* DISK_NAME_LEN */
#define FILE_LEVELS 6      /* path components kept, counted from the end */
#define FILE_NAME_BYTES 96 /* longer than a container ID */
#define CGROUP_LEVELS 4    /* enough to identify a Kubernetes container */
#define CGROUP_NAME_BYTES 88

/* The histogram layout, which must match base/histogram.py. */
#define STEP_BITS 3
#define STEPS (1 << STEP_BITS)
#define FIRST_OCTAVE 10
#define BUCKETS (28 * STEPS)

/* The first four are the kernel's own REQ_OP_ numbers. */
enum operation { OP_READ, OP_WRITE, OP_FLUSH, OP_DISCARD, OP_SYNC };

/* The process and cgroup that a request is charged to. All zeros means that the owner is unknown. */
struct owner {
    /* For a young process (under 1 s old) this is the parent's pid, so that thousands of short-lived children do not
     * take a row each.
     */
    u32 pid;
    u8 is_young, is_kernel;
    u8 is_writeback; /* this process dirtied the pages, and the kernel wrote them later */
    u8 unused;
    char name[NAME_BYTES], parent_name[NAME_BYTES];
    char thread_name[NAME_BYTES]; /* without its serial number; empty for a process's main thread */
    address cgroup;
    u64 cgroup_id; /* detects that the address has been reused for another cgroup */
};

struct process {
    struct owner owner;
    u64 young_until_ns;
    u64 good_until_ns; /* until then, this description is reused for the same thread's bios */
    u32 pid, thread;
    u64 extents; /* extents of one file that this process has dirtied in a row, with no other writer between */
};

struct charge {
    struct owner owner;
    address disk;  /* 0 for an fsync */
    address inode;
    u32 number;    /* the partition's device number, or the filesystem's for an fsync */
    u32 operation;
};

/* The totals for one charge since iosat last emptied the map. */
struct row {
    u64 bytes, wait_ns, failed;
    u64 slowest_ns; /* only for fsync calls */
    u64 split_requests, split_wait_ns, before_ns, scheduler_ns; /* only for requests with a known issue time */
    u32 buckets[BUCKETS];
    u32 pid, has_several_pids;
    u32 filesystem, is_whole_path;
    char disk[DISK_NAME_BYTES];
    char file[FILE_LEVELS][FILE_NAME_BYTES];
    char cgroup[CGROUP_LEVELS][CGROUP_NAME_BYTES];
};

/* Counters for the whole trace since iosat last reset them. */
struct tally {
    u64 rows;
    u64 unnamed; /* requests counted without their owner, because there were too many rows */
    u64 lost;    /* requests not counted at all, because the map was full */
    u64 untimed_syncs;
};

/* A bio or an fsync call that is in flight. */
struct flight {
    struct process process;
    address inode, pages;
    u64 began_ns, issued_ns;
    u32 bytes, operation;
};

#define EXTENT_BITS 8 /* an extent is 256 pages, small enough that two writers of a file seldom share one */
#define WHOLE_FILE (~0ULL)
struct extent {
    address mapping;
    u64 index;
};

MAP(rows, HASH, struct charge, struct row, 1024);
MAP(blank_row, ARRAY, u32, struct row, 1); /* zeros for new rows; a row is too large for the BPF stack */
MAP(tally, ARRAY, u32, struct tally, 1);
MAP(bios, LRU_HASH, address, struct flight, 16384);
MAP(syncs, LRU_HASH, u32, struct flight, 2048); /* keyed by thread ID */
MAP(dirtiers, LRU_HASH, struct extent, struct process, 16384);

INLINE void *only_entry(struct map *array)
{
    u32 first = 0;
    return lookup(array, &first);
}
