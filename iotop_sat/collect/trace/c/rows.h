/* Adds each completed request or fsync to its row. Names are read only when a row is created, which is rare. */
#pragma once
#include "owners.h"

#define S_IFMT 0170000
#define S_IFREG 0100000

/* Store the file's path in the row. The inode cannot have been freed, because I/O on it is only now completing. */
INLINE void name_file(struct row *row, address inode)
{
    if ((READ(u16, inode, inode, i_mode) & S_IFMT) != S_IFREG)
        return;
    address alias = FOLLOW(inode, inode, i_dentry);
    address entry = alias - (HAS(dentry, d_alias) ? OFFSET(dentry, d_alias) : HAS(dentry, d_u) ? OFFSET(dentry, d_u) : 0);
    if (!alias || FOLLOW(entry, dentry, d_inode) != inode)
        return;
    row->filesystem = READ(u32, FOLLOW(inode, inode, i_sb), super_block, s_dev);
#pragma unroll
    for (int level = 0; level < FILE_LEVELS; level++) {
        read_string(row->file[level], FILE_NAME_BYTES, FOLLOW(entry + OFFSET(dentry, d_name), qstr, name));
        entry = FOLLOW(entry, dentry, d_parent);
        if (FOLLOW(entry, dentry, d_parent) == entry) {
            row->is_whole_path = 1;
            return;
        }
    }
}

INLINE void name_cgroup(struct row *row, const struct owner *owner)
{
    if (id_of_cgroup(owner->cgroup) != owner->cgroup_id)
        return;
    address node = FOLLOW(owner->cgroup, cgroup, kn);
#pragma unroll
    for (int level = 0; level < CGROUP_LEVELS; level++) {
        read_string(row->cgroup[level], CGROUP_NAME_BYTES, FOLLOW(node, kernfs_node, name));
        node = HAS(kernfs_node, parent)   ? FOLLOW(node, kernfs_node, parent)
             : HAS(kernfs_node, __parent) ? FOLLOW(node, kernfs_node, __parent) : 0;
    }
}

INLINE struct row *new_row(const struct charge *charge, u32 pid, struct tally *counts)
{
    struct row *blank = only_entry(&blank_row);
    if (!blank)
        return NULL;
    long was_there = update(&rows, charge, blank, IF_ABSENT); /* another CPU may have just created the row */
    struct row *row = lookup(&rows, charge);
    if (!row)
        ADD(counts->lost, 1);
    if (!row || was_there)
        return row;
    ADD(counts->rows, 1);
    row->pid = pid;
    if (charge->disk)
        read_string(row->disk, DISK_NAME_BYTES, charge->disk + OFFSET(gendisk, disk_name));
    if (charge->inode)
        name_file(row, charge->inode);
    if (charge->owner.cgroup)
        name_cgroup(row, &charge->owner);
    return row;
}

/* Each row costs iosat CPU time to read. To limit their number, new rows omit more beyond each of these counts:
 * the thread, the file, the pid, and then the whole owner.
 */
#define ROWS_WITH_THREADS 64
#define ROWS_WITH_FILES 128
#define ROWS_WITH_PIDS 256
#define ROWS_WITH_NAMES 384

INLINE struct row *row_for(struct charge *charge, u32 pid)
{
    struct row *row = lookup(&rows, charge);
    struct tally *counts = row ? NULL : only_entry(&tally);
    if (!counts)
        return row;
    if (counts->rows >= ROWS_WITH_THREADS) {
        __builtin_memset(charge->owner.thread_name, 0, NAME_BYTES);
        if ((row = lookup(&rows, charge)))
            return row;
    }
    if (counts->rows >= ROWS_WITH_FILES) {
        charge->inode = 0;
        if ((row = lookup(&rows, charge)))
            return row;
    }
    if (counts->rows >= ROWS_WITH_PIDS) {
        charge->owner.pid = 0;
        if ((row = lookup(&rows, charge)))
            return row;
    }
    if (counts->rows >= ROWS_WITH_NAMES) {
        ADD(counts->unnamed, 1);
        __builtin_memset(&charge->owner, 0, sizeof charge->owner);
    }
    return new_row(charge, pid, counts);
}

/* Return the histogram bucket, as `bucket_of` in base/histogram.py does: shift the latency down to its top 4 bits,
 * counting the octaves (powers of 2).
 */
INLINE u64 bucket_of(u64 wait_ns)
{
    u64 rest = wait_ns >> (FIRST_OCTAVE - STEP_BITS), bucket = 0;
    if (rest < STEPS)
        return 0;
#pragma unroll
    for (int shift = 16; shift; shift /= 2) {
        if (rest >= (u64)STEPS << shift) {
            rest >>= shift;
            bucket += shift * STEPS;
        }
    }
    bucket += rest & (STEPS - 1);
    /* This barrier makes the bounds check use the same register as the array index, which the verifier requires. */
    asm volatile("" : "+r"(bucket));
    return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

/* Add a completed request to its row, and return the row. `flight` is NULL if the request's start was not traced. */
INLINE struct row *add_completed(struct charge *charge, const struct flight *flight, u64 wait_ns, u32 bytes)
{
    u32 pid = 0;
    if (flight) {
        charge->owner = flight->process.owner;
        charge->inode = flight->inode;
        pid = flight->process.pid;
    }
    struct row *row = row_for(charge, pid);
    if (!row)
        return NULL;
    if (row->pid != pid)
        row->has_several_pids = 1;
    if (bytes) /* the compiler turns adding a constant 0 into an atomic OR, which Linux 5.10 lacks */
        ADD(row->bytes, bytes);
    ADD(row->wait_ns, wait_ns);
    ADD(row->buckets[bucket_of(wait_ns)], 1);
    return row;
}
