/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a file in probes/ is made of. */
#ifndef KBENCH_PROBE_H
#define KBENCH_PROBE_H

#include "compat.h"

/* One operation of a batch. It is filled before the clock starts and read after it stops. */
struct kbench_slot {
	union {
		struct fib_flow fib;
		struct route_flow route;
		struct route6_flow route6;
		void *own;		/* whatever else a probe works on */
	} flow;
	union {
		struct fib_result fib;
		struct rtable *route;
		struct dst_entry *route6;
		struct {
			const void *route;	/* released already */
			union kbench_address gateway;
		} taken;
		void *own;
	} result;
	int error;
};

/*
 * probes/NAME.c defines NAME_operations, and leaves them empty on a kernel that lacks what it
 * needs. begin, release and end are optional.
 */
struct kbench_operations {
	/* Before a run in batches of `count` at most. May sleep. On failure it undoes its work. */
	int (*begin)(const struct kbench_key *key, unsigned int count);
	/* The set-up of one operation. The slot's flow is zeroed. Must not sleep. */
	void (*fill)(struct kbench_slot *slot, const struct kbench_key *key, const void *to);
	/* Returns kbench_time_slots() of the operation. */
	u64 (*time)(unsigned int count);
	/* Replaces `time` if several CPUs may run it at once. Returns kbench_time_shared(). */
	u64 (*time_in)(struct kbench_slot *slots, unsigned int count);
	/* Returns 0 or an error, and gives the gateway unless that pointer is NULL. */
	int (*check)(struct kbench_slot *slot, void *gateway);
	/* Only if it forwards packets: what the checks of the last batch found. */
	const struct kbench_transmission *(*transmissions)(void);
	/* Called after every check, whatever that found. */
	void (*release)(struct kbench_slot *slot);
	void (*end)(void);
	/* `time` runs a softirq, so it is called with interrupts on and outside any lock. */
	bool polls;
};

#define PROBE(name, ...) extern const struct kbench_operations name##_operations;
#include "probes/table.h"
#undef PROBE

extern struct kbench_slot kbench_slots[KBENCH_MAX_BATCH];

/* Like kbench_time(), but in the caller's slots. */
int kbench_time_in(struct kbench_slot *slots, struct kbench_batch *batch);
/* A check that gives a gateway may name an object, for the report of shared lines. */
void kbench_name_object(const void *address, unsigned int size, const char *name);
/* Names the namespace, its devices, neighbours and main tables, and the route unless it is NULL. */
void kbench_name_router(const struct dst_entry *route);

static __always_inline u64 kbench_read_tsc(void)
{
	u32 low, high;

	asm volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
	return (u64)high << 32 | low;
}

/* Inlined into each probe, so that no indirect call, with its retpoline, is timed. */
static __always_inline u64 kbench_time_slots(unsigned int count,
					     void (*operation)(struct kbench_slot *))
{
	struct kbench_slot *slot, *end = kbench_slots + count;
	u64 start = kbench_read_tsc();

	kbench_mark(MARK_BEGIN);
	for (slot = kbench_slots; slot != end; slot++)
		operation(slot);
	kbench_mark(MARK_END);
	return kbench_read_tsc() - start;
}

/* Does the same in one CPU's own slots. The model counts shared lines for each operation. */
static __always_inline u64 kbench_time_shared(struct kbench_slot *slots, unsigned int count,
					      void (*operation)(struct kbench_slot *))
{
	struct kbench_slot *slot, *end = slots + count;
	u64 start = kbench_read_tsc();

	kbench_mark(MARK_BEGIN);
	for (slot = slots; slot != end; slot++) {
		kbench_mark(MARK_NEXT);
		operation(slot);
	}
	kbench_mark(MARK_END);
	return kbench_read_tsc() - start;
}

#endif
