/* Finds the process, cgroup and file that a request belongs to. */
#pragma once
#include "records.h"

#define PF_KTHREAD 0x00200000
#define YOUNG_NS 1000000000ULL
/* How long a process's description is reused. Building one is expensive, and a busy process makes thousands of requests
 * in 20 ms.
 */
#define GOOD_FOR_NS 20000000ULL
#define ROOT_CGROUP_ID 1
#define TMPFS_MAGIC 0x01021994
#define HUGETLBFS_MAGIC 0x958458f6

INLINE u32 current_pid(void)
{
    return current_ids() >> 32;
}

INLINE void read_name(char *name, address task)
{
    __builtin_memset(name, 0, NAME_BYTES); /* the whole map key is hashed, including the bytes after the name */
    read_string(name, NAME_BYTES, task + OFFSET(task_struct, comm));
}

/* Remove the digits at the end of a name, so that the threads of one pool share a row. */
INLINE void drop_serial_number(char *name)
{
#pragma unroll
    for (int at = NAME_BYTES - 2; at >= 0; at--) {
        if (name[at] && (u8)(name[at] - '0') > 9)
            return;
        name[at] = 0;
    }
}

INLINE void describe_current(struct process *process, u64 now)
{
    struct owner *owner = &process->owner;
    address task = current_task();
    u64 ids = current_ids();
    address leader = (u32)ids == ids >> 32 ? task : FOLLOW(task, task_struct, group_leader);

    __builtin_memset(process, 0, sizeof *process);
    process->pid = owner->pid = ids >> 32;
    process->thread = ids;
    read_name(owner->name, leader);
    owner->is_kernel = (READ(u32, task, task_struct, flags) & PF_KTHREAD) != 0;
    if (owner->is_kernel)
        return;
    if (leader != task) {
        read_name(owner->thread_name, task);
        drop_serial_number(owner->thread_name);
    }

    u64 cgroup_id = current_cgroup_id();
    if (cgroup_id > ROOT_CGROUP_ID) {
        owner->cgroup = FOLLOW(FOLLOW(task, task_struct, cgroups), css_set, dfl_cgrp);
        owner->cgroup_id = cgroup_id;
    }
    process->young_until_ns = READ(u64, leader, task_struct, start_time) + YOUNG_NS;
    if (now >= process->young_until_ns) {
        process->good_until_ns = now + GOOD_FOR_NS;
    } else {
        address parent = FOLLOW(FOLLOW(leader, task_struct, real_parent), task_struct, group_leader);
        owner->is_young = 1;
        owner->pid = READ(u32, parent, task_struct, tgid);
        read_name(owner->parent_name, parent);
    }
}

INLINE int is_current(const struct process *process, u64 now)
{
    return now < process->good_until_ns && process->thread == (u32)current_ids();
}

INLINE u64 id_of_cgroup(address cgroup)
{
    return READ(u64, FOLLOW(cgroup, cgroup, kn), kernfs_node, id);
}

/* Take the cgroup from the bio. The current task does not give the right one under cgroup v1, or when an I/O limit has
 * delayed the bio and a kernel worker submits it.
 */
INLINE void take_cgroup_of_bio(struct owner *owner, const struct copy *bio)
{
    if (!HAS(bio, bi_blkg) || !HAS(blkcg_gq, blkcg) || !HAS(blkcg_gq, parent) || !HAS(blkcg, css))
        return;
    address group = COPIED(address, bio, bio, bi_blkg);
    if (group && FOLLOW(group, blkcg_gq, parent)) {
        owner->cgroup = FOLLOW(FOLLOW(group, blkcg_gq, blkcg) + OFFSET(blkcg, css), cgroup_subsys_state, cgroup);
        owner->cgroup_id = id_of_cgroup(owner->cgroup);
    }
}

/* Return the folio that contains a page. A tail page of a large folio stores the head page's address or, on the newest
 * kernels, a mask from which to compute it.
 */
INLINE address folio_of(address page)
{
    u64 link = HAS(page, compound_head) ? READ(u64, page, page, compound_head)
             : HAS(page, compound_info) ? READ(u64, page, page, compound_info) : 0;
    if (!(link & 1))
        return page;
    return link - 1 > page ? page & (link - 1) : link - 1;
}

INLINE u64 extent_of(address folio)
{
    u64 index = HAS(folio, index) ? READ(u64, folio, folio, index) : HAS(page, index) ? READ(u64, folio, page, index) : 0;
    return index >> EXTENT_BITS;
}

/* Return the inode of the file whose page cache is `mapping`. Return 0 for a program's own memory, which is what direct
 * I/O transfers.
 */
INLINE address cached_inode(address mapping)
{
    if (!mapping || mapping & 3) /* the low bits mark anonymous memory */
        return 0;
    address inode = FOLLOW(mapping, address_space, host);
    if (FOLLOW(inode, inode, i_mapping) != mapping) /* kernel pages use the mapping field for other data */
        return 0;
    u32 magic = READ(u64, FOLLOW(inode, inode, i_sb), super_block, s_magic);
    return magic == TMPFS_MAGIC || magic == HUGETLBFS_MAGIC ? 0 : inode;
}

INLINE address direct_call(const struct copy *bio, u32 bytes)
{
    /* For a single-block read, the newest kernels embed the bio in a smaller struct, iomap_dio_simple. */
    if (HAS(iomap_dio_simple, bio) && HAS(iomap_dio_simple, size) && HAS(iomap_dio_simple, iocb)) {
        address simple = bio->of - OFFSET(iomap_dio_simple, bio);
        if (READ(u64, simple, iomap_dio_simple, size) == bytes)
            return FOLLOW(simple, iomap_dio_simple, iocb);
    }
    address direct = COPIED(address, bio, bio, bi_private);
    return direct && HAS(iomap_dio, iocb) ? FOLLOW(direct, iomap_dio, iocb) : 0;
}

/* Guess the inode of a direct I/O bio. Any driver may use `bi_private` for its own data, so the result can be wrong.
 * name_file validates it before reading a name from it.
 */
INLINE address direct_inode(const struct copy *bio, u32 bytes)
{
    address call = direct_call(bio, bytes);
    return call ? FOLLOW(FOLLOW(call, kiocb, ki_filp), file, f_inode) : 0;
}

/* A process that dirtied this many extents of a file in a row is assumed to have dirtied the untracked ones too. */
#define MANY_EXTENTS 64

INLINE struct process *dirtier_of(address mapping, address folio)
{
    struct extent extent = {mapping, extent_of(folio)};
    struct process *dirtier = lookup(&dirtiers, &extent);
    if (dirtier)
        return dirtier;
    extent.index = WHOLE_FILE;
    dirtier = lookup(&dirtiers, &extent);
    return dirtier && dirtier->extents >= MANY_EXTENTS ? dirtier : NULL;
}

/* Fill in the process and inode of `flight`. `earlier` is the entry of the last bio at the same address, or NULL. */
INLINE void find_owner_and_file(struct flight *flight, const struct copy *bio, const struct flight *earlier)
{
    address folio = 0, mapping = 0;
    if (flight->pages && flight->bytes) {
        folio = folio_of(FOLLOW(flight->pages, bio_vec, bv_page));
        mapping = FOLLOW(folio, page, mapping);
    }
    address cached = cached_inode(mapping);
    flight->inode = cached ?: folio ? direct_inode(bio, flight->bytes) : 0;

    struct process *dirtier = cached && flight->operation == OP_WRITE ? dirtier_of(mapping, folio) : NULL;
    if (dirtier) {
        flight->process = *dirtier;
        flight->process.owner.is_writeback = dirtier->pid != current_pid();
        flight->process.good_until_ns = 0;
    } else if (earlier && is_current(&earlier->process, flight->began_ns)) {
        flight->process = earlier->process;
        return;
    } else {
        describe_current(&flight->process, flight->began_ns);
        flight->process.owner.is_writeback = cached && flight->operation == OP_WRITE && flight->process.owner.is_kernel;
    }
    if (!flight->process.owner.cgroup)
        take_cgroup_of_bio(&flight->process.owner, bio);
}
