/* The kernel definitions that the BPF programs need, written without kernel headers.
 *
 * Each offset or constant that differs between kernels is an undefined symbol: a CO-RE-style relocation, made with the
 * HOLE macro. The loader resolves these from the running kernel's BTF. The verifier then sees constants, and removes
 * the branches that are meant for other kernels.
 */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
typedef u64 address; /* a kernel address; it is only read through BPF helpers, which cannot fault */

#define NULL ((void *)0)
#define INLINE static inline __attribute__((always_inline))

/* Declare a program for the first of these comma-separated tracepoints that the kernel has. The program's one argument
 * points to the tracepoint's arguments.
 */
#define ON(tracepoints) __attribute__((section("on/" tracepoints), used))

#define HOLE(name) ({ s64 value; asm("%0 = " name " ll" : "=r"(value)); value; })

/* The kinds of relocation: a field's offset, whether a field exists, an enum's constant, a tracepoint's argument count,
 * and a value that depends on the architecture (see relocations.py).
 * If the kernel lacks a field used with OFFSET, the program is not loaded, unless it also tests that field with HAS.
 */
#define OFFSET(type, field) HOLE("offset." #type "." #field)
#define HAS(type, field) HOLE("has." #type "." #field)
#define CONSTANT(type, name) HOLE("constant." #type "." #name)
#define ARGUMENTS(tracepoint) HOLE("arguments." #tracepoint)
#define MACHINE(name) HOLE("machine." #name)

/* Read a tracepoint argument. This is assembly because the verifier requires a constant offset from the context, and
 * the compiler would merge two reads into one with a computed offset.
 */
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
static u64 (*const current_ids)(void) = (void *)14; /* process ID in the high 32 bits, thread ID in the low 32 */
static address (*const current_task)(void) = (void *)35;
static u64 (*const current_cgroup_id)(void) = (void *)80;
static long (*const read_bytes)(void *to, u32 size, address from) = (void *)113; /* writes zeros on failure */
static long (*const read_string)(void *to, u32 size, address from) = (void *)115;

struct map {
    u32 type, key_bytes, value_bytes, entries;
};
#define MAP(name, type, key, value, entries) \
    struct map name __attribute__((section("maps"), used)) = {type, sizeof(key), sizeof(value), entries}

#define READ_AT(as, from) ({ as value; read_bytes(&value, sizeof value, (from)); value; })
#define READ(as, object, type, field) READ_AT(as, (object) + OFFSET(type, field))
#define FOLLOW(object, type, field) READ(address, object, type, field)

/* A local copy of the first 128 bytes of a kernel struct. One helper call costs as much as copying that many bytes, so
 * a struct is copied once when several of its fields are needed.
 */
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
