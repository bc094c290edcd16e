/* What the programs need of the kernel, with none of its headers.
 *
 * Each offset and each constant that differs between kernels is an undefined symbol, a "hole". The loader fills the
 * holes from the running kernel's BTF, so the verifier sees constants, and drops the branches for other kernels.
 */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
typedef u64 address; /* in the kernel: it is only ever read through a helper, which cannot fault */

#define NULL ((void *)0)
#define INLINE static inline __attribute__((always_inline))

/* A program on the first of these tracepoints that the kernel has. Its argument is the tracepoint's arguments. */
#define ON(tracepoints) __attribute__((section("on/" tracepoints), used))

#define HOLE(name) ({ s64 value; asm("%0 = " name " ll" : "=r"(value)); value; })

/* A program is not loaded on a kernel that lacks one of its OFFSETs, unless it also asks whether the kernel HAS it. */
#define OFFSET(type, field) HOLE("offset." #type "." #field)
#define HAS(type, field) HOLE("has." #type "." #field)
#define ARGUMENTS(tracepoint) HOLE("arguments." #tracepoint)
#define MACHINE(name) HOLE("machine." #name)

/* The verifier wants a fixed offset from the context, and the compiler would merge two reads into a computed one. */
#define ARGUMENT(context, index) \
    ({ u64 value; asm volatile("%0 = *(u64 *)(%1 + " #index " * 8)" : "=r"(value) : "r"(context)); value; })

#define ADD(counter, amount) __sync_fetch_and_add(&(counter), (amount))

/* Numbered as in include/uapi/linux/bpf.h. */
enum { HASH = 1, ARRAY = 2, LRU_HASH = 9 };
enum { ANY = 0, IF_ABSENT = 1 };

static void *(*const lookup)(void *map, const void *key) = (void *)1;
static long (*const update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const delete)(void *map, const void *key) = (void *)3;
static u64 (*const now_ns)(void) = (void *)5;
static u64 (*const current_ids)(void) = (void *)14; /* the process's above the thread's */
static address (*const current_task)(void) = (void *)35;
static u64 (*const current_cgroup_id)(void) = (void *)80;
static long (*const read_bytes)(void *to, u32 size, address from) = (void *)113; /* zeros, if it fails */
static long (*const read_string)(void *to, u32 size, address from) = (void *)115;

struct map {
    u32 type, key_bytes, value_bytes, entries;
};
#define MAP(name, type, key, value, entries) \
    struct map name __attribute__((section("maps"), used)) = {type, sizeof(key), sizeof(value), entries}

#define READ_AT(as, from) ({ as value; read_bytes(&value, sizeof value, (from)); value; })
#define READ(as, object, type, field) READ_AT(as, (object) + OFFSET(type, field))
#define FOLLOW(object, type, field) READ(address, object, type, field)

/* Each call of a helper costs as much as copying this much, so a struct with several wanted fields is copied once. */
struct copy {
    address of;
    u64 words[16];
};

INLINE void take_copy(struct copy *copy, address of)
{
    copy->of = of;
    read_bytes(copy->words, sizeof copy->words, of);
}

#define COPIED_AT(as, copy, offset) ({ \
    u64 at = (offset); \
    at <= sizeof (copy)->words - sizeof(as) ? *(as *)((char *)(copy)->words + at) : READ_AT(as, (copy)->of + at); \
})
#define COPIED(as, copy, type, field) COPIED_AT(as, copy, OFFSET(type, field))
