/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef KBENCH_H
#define KBENCH_H

#include <linux/in6.h>
#include <linux/kernel.h>

#include "uapi.h"

/* Bounds the time with interrupts off. */
#define KBENCH_MAX_BATCH 1000

union kbench_address {
	__be32 v4;
	struct in6_addr v6;
};

/* A lookup's key, without its destination. */
struct kbench_key {
	u32 oif, iif, mark, tos, label;
	union kbench_address source;
	/* Where a packet comes from, for a probe of packets that arrive. */
	u32 ingress;
	union kbench_address sender;
	u32 traffic;
	u32 serial;		/* counts one CPU's operations */
	u32 cpus;		/* as in struct kbench_job */
};

/* A line of probes/table.h. */
struct kbench_probe {
	const char *name;
	unsigned int family;		/* 4 or 6 */
	const struct kbench_operations *operations;
};

struct kbench_batch {
	const struct kbench_probe *probe;
	struct kbench_key key;
	unsigned int count;
	const void *destinations;	/* packed */
	void *gateways;			/* out, packed; NULL if not wanted */
	const struct kbench_transmission *transmissions; /* out, of a probe that forwards */
	bool held;			/* it runs after kbench_hold_deferred() */
	bool counted;			/* and its release is timed */
	u32 cycles, whole_cycles;	/* out: without the release, and with it */
	u64 deferred;			/* out: the cycles of deferred work are added */
	unsigned int misses;		/* out */
	int error;			/* out: of the last miss */
};

static inline unsigned int kbench_address_size(const struct kbench_probe *probe)
{
	return probe->family == 6 ? 16 : 4;
}

/* timing.c. Batches run between kbench_begin() and kbench_end(), one caller at a time. */
const struct kbench_probe *kbench_find_probe(const char *name);
const struct kbench_probe *kbench_default_probe(unsigned int family);
int kbench_begin(const struct kbench_probe *probe, const struct kbench_key *key,
		 unsigned int count);
int kbench_time(struct kbench_batch *batch);
void kbench_end(const struct kbench_probe *probe);
void kbench_stop(void);
void kbench_signal(int mark); /* MARK_PREPARE, MARK_TIMED, MARK_LEAD or MARK_DONE */

/* job.c */
#define user_pointer(address) ((void __user *)(unsigned long)(address))
long kbench_run(void __user *argument);

/*
 * deferred.c. From hold to finish, softirqs are off. The calls in between let deferred work run.
 * Each returns the cycles that it took.
 */
void kbench_hold_deferred(void);
u64 kbench_run_softirqs(void);	/* unlike the others, this may be called under rcu_read_lock() */
u64 kbench_run_deferred(void);
u64 kbench_wait_a_turn(void);
u64 kbench_finish_deferred(void);

/* changes.c. Without a start, the others do nothing. */
int kbench_start_changes(unsigned int cpu, int socket, void *requests, u32 size);
void kbench_ask_for_change(void);
/* Like kbench_wait_a_turn(), until the last change has been made. */
u64 kbench_await_change(void);
/* Returns how many were refused. */
unsigned int kbench_stop_changes(void);

/* contenders.c. Checks that so many CPUs are online, and binds the caller to the first. */
int kbench_take_cpus(unsigned int cpus);
/* On the CPUs from 1 on, each thread makes a pass over the batch's first `count` destinations. */
int kbench_start_contenders(unsigned int threads, const struct kbench_batch *batch,
			    unsigned int count);
/* So many more passes, beside one that is under way; any number if it is negative. */
void kbench_allow_passes(int count);
/* Returns once they have made those. */
void kbench_await_contenders(void);
/* Call this after a failed start too. Returns how many of the threads' operations failed. */
unsigned int kbench_stop_contenders(void);

/* objects.c */
void kbench_forget_objects(void);
const struct kbench_object *kbench_objects(void);

/* inject.c */
long kbench_inject(void __user *argument);

/* depth.c */
void kbench_fib6_depth(struct kbench_info *info);

/* scan.c */
struct kbench_scan {
	const struct kbench_probe *probe;
	struct kbench_key key;
	union kbench_address first, last;
	u32 warmup_count, loop_count, max_loop_count, batch_count;
};

ssize_t kbench_scan(const struct kbench_scan *scan, bool verbose, char *page);

/* clock.c. Returns 0 unless this is a KVM guest. */
u32 kbench_host_tsc_khz(void);
/* Returns 0 unless this is User-Mode Linux. */
long kbench_host_cpu_ns(void);

/* neighbours.c */
void kbench_spread_neighbours(void);

/* percpu.c */
long kbench_spare_percpu(void);
int kbench_fill_percpu(void);
void kbench_release_percpu(void);

/* sysfs.c */
int kbench_sysfs_add(void);
void kbench_sysfs_remove(void);

#endif
