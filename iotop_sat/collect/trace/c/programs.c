/* The BPF programs that iosat attaches. `python -m scripts.bpf` builds ../programs.o from this file. docs/internals/tracing.md
 * explains the method.
 */
#include "rows.h"

#define OPERATION_MASK 0xff

/* Return the tracepoint's bio or request. Before Linux 5.11, these tracepoints had the queue as an extra first
 * argument.
 */
#define SUBJECT(context, tracepoint, arguments_now) \
    (ARGUMENTS(tracepoint) > arguments_now ? ARGUMENT(context, 1) : ARGUMENT(context, 0))

/* Buffered writes. */

ON("writeback_dirty_folio,writeback_dirty_page") int page_dirtied(void *context)
{
    struct extent extent = {ARGUMENT(context, 1), extent_of(ARGUMENT(context, 0))};
    struct process *known = lookup(&dirtiers, &extent);
    if (known && known->pid == current_pid() && (!known->owner.is_young || now_ns() < known->young_until_ns))
        return 0;
    struct process process;
    describe_current(&process, now_ns());
    update(&dirtiers, &extent, &process, ANY);
    /* Also keep an entry for the whole file. It covers pages that were dirtied before tracing began, and extents that
     * have been evicted from the map.
     */
    extent.index = WHOLE_FILE;
    struct process *last = lookup(&dirtiers, &extent);
    process.extents = last && last->pid == process.pid ? last->extents + 1 : 1;
    update(&dirtiers, &extent, &process, ANY);
    return 0;
}

/* Bios. The kernel soon reuses their addresses, so a map entry is overwritten in place, which is cheaper than deleting
 * it.
 */

#define SIZE_IN_BIO (OFFSET(bio, bi_iter) + OFFSET(bvec_iter, bi_size))

ON("block_bio_queue") int bio_queued(void *context)
{
    struct copy bio;
    take_copy(&bio, SUBJECT(context, block_bio_queue, 1));
    struct flight flight = {
        .pages = COPIED(address, &bio, bio, bi_io_vec),
        .began_ns = now_ns(),
        .bytes = COPIED_AT(u32, &bio, SIZE_IN_BIO),
        .operation = COPIED(u32, &bio, bio, bi_opf) & OPERATION_MASK,
    };
    struct flight *earlier = lookup(&bios, &bio.of);
    find_owner_and_file(&flight, &bio, earlier);
    if (earlier)
        *earlier = flight;
    else
        update(&bios, &bio.of, &flight, ANY);
    return 0;
}

/* When a bio is too large, its front part is split off as a new bio, which never passes block_bio_queue. */
ON("block_split") int bio_split(void *context)
{
    address front = SUBJECT(context, block_split, 2), rest = FOLLOW(front, bio, bi_private);
    struct flight *whole = lookup(&bios, &rest);
    if (!whole || whole->pages != FOLLOW(front, bio, bi_io_vec))
        return 0;
    struct flight flight = *whole;
    flight.bytes = READ_AT(u32, front + SIZE_IN_BIO);
    if (whole->bytes >= flight.bytes)
        whole->bytes -= flight.bytes;
    update(&bios, &front, &flight, ANY);
    return 0;
}

INLINE u32 number_of(address partition)
{
    if (HAS(hd_struct, __dev)) /* before Linux 5.11 */
        return READ(u32, partition + OFFSET(hd_struct, __dev), device, devt);
    return READ(u32, partition, block_device, bd_dev);
}

/* Return whether a completion status is a real error, which "not supported", "try again" and "invalid" (a program's own
 * misaligned call) are not. The status is a blk_status_t, except that block_rq_complete passed a negative errno before
 * Linux 5.16.
 */
INLINE int is_failure(int status)
{
    enum { NOT_SUPPORTED = 1, REQUEUE = 11, AGAIN = 12, INVALID = 19, EOPNOTSUPP = 95, EREMCHG = 78, EAGAIN = 11 };
    if (status < 0)
        return status != -EOPNOTSUPP && status != -EREMCHG && status != -EAGAIN;
    return status && status != NOT_SUPPORTED && status != REQUEUE && status != AGAIN && status != INVALID;
}

/* Device-mapper and md devices have no requests, so their latency is measured on bios. */
ON("block_bio_complete") int bio_completed(void *context)
{
    address queue = ARGUMENT(context, 0), bio = ARGUMENT(context, 1);
    struct flight *flight = lookup(&bios, &bio);
    if (!flight || flight->operation > OP_DISCARD || FOLLOW(queue, request_queue, mq_ops))
        return 0;
    /* dm and md refuse readahead whenever it is inconvenient. The kernel reads those pages again when they are needed. */
    int status = READ(u8, bio, bio, bi_status);
    if (status && READ(u32, bio, bio, bi_opf) >> CONSTANT(req_flag_bits, __REQ_RAHEAD) & 1)
        return 0;
    struct charge charge = {.operation = flight->operation == OP_WRITE && !flight->bytes ? OP_FLUSH : flight->operation};
    if (HAS(bio, bi_disk)) { /* before Linux 5.12 */
        charge.disk = FOLLOW(bio, bio, bi_disk);
    } else if (HAS(bio, bi_bdev) && HAS(block_device, bd_disk)) {
        address partition = FOLLOW(bio, bio, bi_bdev);
        charge.disk = FOLLOW(partition, block_device, bd_disk);
        charge.number = number_of(partition);
    }
    if (FOLLOW(charge.disk, gendisk, queue) != queue) { /* NVMe multipath: the bio now points to a path device */
        charge.disk = HAS(request_queue, disk) ? FOLLOW(queue, request_queue, disk) : 0;
        charge.number = 0;
    }
    struct row *row = charge.disk ? add_completed(&charge, flight, now_ns() - flight->began_ns, flight->bytes) : NULL;
    if (row && is_failure(status))
        ADD(row->failed, 1);
    return 0;
}

/* Requests. A request that was merged from several bios is charged to the owner of the first bio. */

INLINE struct flight *flight_of(address bio)
{
    struct flight *flight = bio ? lookup(&bios, &bio) : NULL;
    /* Compare the pages too, because a cloned bio that was never queued may reuse the address of an earlier bio. */
    return flight && flight->pages == FOLLOW(bio, bio, bi_io_vec) ? flight : NULL;
}

/* Record when a request is issued to the driver. This is attached only while needed, because the kernel records the
 * time itself if the queue keeps statistics.
 */
ON("block_rq_issue") int request_issued(void *context)
{
    struct flight *flight = flight_of(FOLLOW(SUBJECT(context, block_rq_issue, 1), request, bio));
    if (flight)
        flight->issued_ns = now_ns();
    return 0;
}

INLINE u64 elapsed_ns(u64 from_ns, u64 to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0; /* plugging caches the clock, so timestamps can be out of order */
}

ON("block_rq_complete") int request_completed(void *context)
{
    struct copy request;
    take_copy(&request, ARGUMENT(context, 0));
    u32 bytes = ARGUMENT(context, 2);
    struct charge charge = {.operation = COPIED(u32, &request, request, cmd_flags) & OPERATION_MASK};
    /* A write in a flush sequence completes a second time, with no bytes. */
    if (charge.operation > OP_DISCARD || (!bytes && charge.operation != OP_FLUSH))
        return 0;
    u64 allocated_ns = COPIED(u64, &request, request, start_time_ns); /* iostat's await also starts here */
    if (!allocated_ns) /* I/O accounting is off for this disk */
        return 0;
    if (HAS(request, rq_disk)) /* before Linux 5.17 */
        charge.disk = COPIED(address, &request, request, rq_disk);
    else if (HAS(request_queue, disk))
        charge.disk = FOLLOW(COPIED(address, &request, request, q), request_queue, disk);
    if (charge.operation != OP_FLUSH)
        charge.number = number_of(COPIED(address, &request, request, part));

    struct flight *flight = flight_of(COPIED(address, &request, request, bio));
    u64 wait_ns = elapsed_ns(allocated_ns, now_ns());
    struct row *row = add_completed(&charge, flight, wait_ns, bytes);
    if (row && is_failure(ARGUMENT(context, 1)))
        ADD(row->failed, 1);
    if (!row || !flight)
        return 0;
    u64 issued_ns = COPIED(u64, &request, request, io_start_time_ns) ?: flight->issued_ns;
    if (issued_ns) {
        ADD(row->split_requests, 1);
        ADD(row->split_wait_ns, wait_ns);
        ADD(row->before_ns, elapsed_ns(flight->began_ns, allocated_ns));
        ADD(row->scheduler_ns, elapsed_ns(allocated_ns, issued_ns));
    }
    return 0;
}

/* fsync and fdatasync. If a filesystem's probes and the system call probes are both attached, the former run first at
 * the end of a call and delete its entry, so the call is counted once.
 */

INLINE int begin_sync(address file)
{
    u32 thread = current_ids();
    struct flight flight = {.inode = FOLLOW(file, file, f_inode), .began_ns = now_ns(), .operation = OP_SYNC};
    describe_current(&flight.process, flight.began_ns);
    update(&syncs, &thread, &flight, ANY);
    return 0;
}

INLINE int end_sync(void)
{
    u32 thread = current_ids();
    struct flight *flight = lookup(&syncs, &thread);
    if (!flight)
        return 0;
    struct charge charge = {.operation = OP_SYNC};
    charge.number = READ(u32, FOLLOW(flight->inode, inode, i_sb), super_block, s_dev);
    u64 wait_ns = now_ns() - flight->began_ns;
    struct row *row = add_completed(&charge, flight, wait_ns, 0);
    if (row && wait_ns > row->slowest_ns) /* if two CPUs race here, the histogram still has the slower call */
        row->slowest_ns = wait_ns;
    delete(&syncs, &thread);
    return 0;
}

ON("ext4_sync_file_enter") int ext4_sync_began(void *context)
{
    return begin_sync(ARGUMENT(context, 0));
}

ON("ext4_sync_file_exit") int ext4_sync_ended(void *context)
{
    return end_sync();
}

ON("btrfs_sync_file_enter") int btrfs_sync_began(void *context)
{
    return begin_sync(ARGUMENT(context, 0));
}

ON("btrfs_sync_file_exit") int btrfs_sync_ended(void *context)
{
    return end_sync();
}

/* XFS, f2fs and older btrfs are traced only at the start of an fsync, so it cannot be timed here. iosat uses this count
 * to decide when the sys_enter and sys_exit probes below are worth their cost.
 */
INLINE int count_untimed_sync(void)
{
    struct tally *counts = only_entry(&tally);
    if (counts)
        ADD(counts->untimed_syncs, 1);
    return 0;
}

ON("xfs_file_fsync") int xfs_sync_seen(void *context)
{
    return count_untimed_sync();
}

ON("btrfs_sync_file") int btrfs_sync_seen(void *context)
{
    return count_untimed_sync();
}

ON("f2fs_sync_file_enter") int f2fs_sync_seen(void *context)
{
    return count_untimed_sync();
}

INLINE int is_sync(int call)
{
    return call == MACHINE(fsync) || call == MACHINE(fdatasync);
}

ON("sys_enter") int call_began(void *context)
{
    if (!is_sync(ARGUMENT(context, 1)))
        return 0;
    u32 descriptor = READ_AT(u32, ARGUMENT(context, 0) + MACHINE(first_argument));
    address table = FOLLOW(FOLLOW(current_task(), task_struct, files), files_struct, fdt);
    if (descriptor >= READ(u32, table, fdtable, max_fds))
        return 0;
    return begin_sync(READ_AT(address, FOLLOW(table, fdtable, fd) + descriptor * sizeof(address)));
}

ON("sys_exit") int call_ended(void *context)
{
    return is_sync(READ_AT(int, ARGUMENT(context, 0) + MACHINE(call_number))) ? end_sync() : 0;
}
