/* The maps and what is in them. rows.py mirrors `charge`, `row` and `tally`. */
#pragma once
#include "kernel.h"

#define NAME_BYTES 16      /* TASK_COMM_LEN */
#define DISK_NAME_BYTES 32 /* DISK_NAME_LEN */
#define FILE_LEVELS 6      /* of a path, from its end */
#define FILE_NAME_BYTES 96 /* more than a container's id */
#define CGROUP_LEVELS 4    /* enough to tell a Kubernetes container */
#define CGROUP_NAME_BYTES 88

/* As in base/histogram.py. */
#define STEP_BITS 3
#define STEPS (1 << STEP_BITS)
#define FIRST_OCTAVE 10
#define BUCKETS (28 * STEPS)

/* The first four are the kernel's own REQ_OP_ numbers. */
enum operation { OP_READ, OP_WRITE, OP_FLUSH, OP_DISCARD, OP_SYNC };

/* Whom a request is charged to. All zeros is nobody. */
struct owner {
    u32 pid; /* for a young process, its parent's: thousands of brief ones must not take a row each */
    u8 is_young, is_kernel;
    u8 is_writeback; /* it dirtied the pages, and the kernel wrote them later */
    u8 unused;
    char name[NAME_BYTES], parent_name[NAME_BYTES];
    address cgroup;
    u64 cgroup_id; /* to tell whether that address is still the same cgroup */
};

struct process {
    struct owner owner;
    u64 young_until_ns;
    u64 good_until_ns; /* for the same thread's next bios */
    u32 pid, thread;
    u64 extents; /* of one file, that it has dirtied with nobody else between */
};

struct charge {
    struct owner owner;
    address disk;  /* none for a sync */
    address inode;
    u32 number;    /* of the partition; for a sync, of the filesystem */
    u32 operation;
};

/* The sums for one charge, since iosat last emptied the map. */
struct row {
    u64 bytes, wait_ns, failed;
    u64 split_requests, split_wait_ns, before_ns, scheduler_ns; /* of the requests whose stages are known */
    u32 buckets[BUCKETS];
    u32 pid, has_several_pids;
    u32 filesystem, is_whole_path;
    char disk[DISK_NAME_BYTES];
    char file[FILE_LEVELS][FILE_NAME_BYTES];
    char cgroup[CGROUP_LEVELS][CGROUP_NAME_BYTES];
};

/* Likewise since then. */
struct tally {
    u64 rows;
    u64 unnamed; /* requests that found no room for their owner */
    u64 lost;    /* and those that found none at all */
    u64 untimed_syncs;
};

/* A bio, or a call of fsync, that has begun. */
struct flight {
    struct process process;
    address inode, pages;
    u64 began_ns, issued_ns;
    u32 bytes, operation;
};

#define EXTENT_BITS 8 /* 256 pages: two writers of one file seldom share so little of it */
#define WHOLE_FILE (~0ULL)
struct extent {
    address mapping;
    u64 index;
};

MAP(rows, HASH, struct charge, struct row, 1024);
MAP(blank_row, ARRAY, u32, struct row, 1); /* a row is too large for the stack */
MAP(tally, ARRAY, u32, struct tally, 1);
MAP(bios, LRU_HASH, address, struct flight, 16384);
MAP(syncs, LRU_HASH, u32, struct flight, 2048); /* by thread */
MAP(dirtiers, LRU_HASH, struct extent, struct process, 16384);

INLINE void *only_entry(struct map *array)
{
    u32 first = 0;
    return lookup(array, &first);
}
