/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /dev/kbench, through which the guest's init times destinations of its own. */
#ifndef KBENCH_UAPI_H
#define KBENCH_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KBENCH_NAME_SIZE 48
#define KBENCH_MAX_OBJECTS 128
#define KBENCH_MAX_CPUS 32
#define KBENCH_MAX_FRAMES 4
#define KBENCH_FRAME_SIZE 1600
#define KBENCH_TTL 64		/* of a packet that arrives */
#define KBENCH_CHANGE_EVERY 20	/* operations, if a job changes the table */

/* What arrives. workloads/probes/load.py has these numbers too. */
enum {
	KBENCH_UDP,
	KBENCH_FLOWS,		/* each UDP packet has ports of its own */
	KBENCH_TCP,		/* full segments, each of which continues the one before it */
	KBENCH_EXPIRED,		/* UDP packets with a TTL of 1 */
};

enum {
	KBENCH_DAMAGED,		/* or it left more than once */
	KBENCH_INTACT,		/* its headers are right, but maybe for the TTL */
	KBENCH_ANSWERED,	/* "time exceeded" went to its source instead */
};

/* How a forwarded packet was transmitted. All fields are zero if it was not. */
struct kbench_transmission {
	char device[16];
	__u8 mac[6];		/* to which it went */
	__u8 ttl;
	__u8 form;
};

/* Something in the kernel's heap that a probe met. */
struct kbench_object {
	__u64 address;
	__u32 size;		/* 0 ends a list */
	char name[20];
};

/* NOPs that no compiler emits. The model meter's QEMU plugin watches for them. */
enum {
	MARK_PREPARE = 1, MARK_TIMED, MARK_BEGIN, MARK_END, MARK_DONE, MARK_NEXT, MARK_LONG,
	MARK_LEAD,	/* the next batch only warms the CPU */
	MARK_DEFERRED,	/* like MARK_BEGIN, for work that batches left behind */
	MARK_RELEASE,	/* the same for the release of a batch's results */
};
#define kbench_mark(mark) \
	asm volatile(".byte 0x0f, 0x1f, 0x84, 0x00, %c0, 0x62, 0x6b, 0x7f" : : "i"(mark) : "memory")

/*
 * Addresses are packed, 4 or 16 bytes each. The warm-up drops a last, partial batch.
 * A job with nothing to time sets no marks for the model, and checks in whole batches too.
 */
struct kbench_job {
	char probe[KBENCH_NAME_SIZE];
	__u8 sender[16];	/* for a probe of packets that arrive: their source address, */
	__u32 ingress;		/* and the index of their interface */
	__u32 traffic;
	__u32 batch;		/* lookups between two reads of the TSC */
	__u32 warmup;		/* how many addresses of each kind */
	__u32 timed;
	__u32 check;
	__u32 misses;		/* out: timed lookups that found no route */
	__u32 refused;		/* out: changes that failed */
	__u64 deferred;		/* out: the cycles of the work that the timed batches put off */
	__u64 addresses;	/* the warm-up's, then the timed, the check's and the leads */
	__u64 cycles;		/* out: a __u32 for each timed batch, and again with its release */
	__u64 gateways;		/* out: an address for each check, zero for none */
	__u64 transmissions;	/* out, if given: one for each timed packet, then for each check */
	__u64 objects;		/* out, with several CPUs: KBENCH_MAX_OBJECTS of them */
	__u64 changes;		/* netlink requests, which the last CPU sends in turn */
	__u32 changes_size;
	__s32 socket;		/* by which it sends them */
	__u64 cpus;		/* that are busy at once; 0 is 1 */
	__u64 leads;		/* 0, or `timed`: untimed, a batch of them before each timed one */
};

/* An Ethernet frame that left. A longer one is cut. */
struct kbench_frame {
	char device[16];
	__u32 size;
	__u8 bytes[KBENCH_FRAME_SIZE];
};

/* An Ethernet frame that arrives, and the first frames that leave while the kernel handles it. */
struct kbench_injection {
	__u32 ingress;		/* the index of its interface */
	__u32 size;
	__u8 bytes[KBENCH_FRAME_SIZE];
	__u32 count;		/* out */
	struct kbench_frame transmitted[KBENCH_MAX_FRAMES];	/* out */
};

struct kbench_info {
	__u64 text;		/* where the module's .text lies */
	__u64 tick_ns;
	/* The IPv6 main table, of whose depth /proc says nothing. */
	__u64 fib6_prefixes;
	__u64 fib6_depth_sum;
	__u64 fib6_depth_max;
};

/*
 * Fails with EOPNOTSUPP if this kernel does not offer the probe, ENOENT if there is none, and
 * ERANGE if too few CPUs are online.
 */
#define KBENCH_RUN	_IOWR('k', 0xb0, struct kbench_job)
#define KBENCH_INFO	_IOR('k', 0xb1, struct kbench_info)
/* Returns the TSC's rate in kHz as the KVM host knows it, or 0 if there is no such host. */
#define KBENCH_HOST_TSC	_IO('k', 0xb2)
/* Returns the bytes that the per-CPU allocator has pages for but has not handed out, if it can. */
#define KBENCH_SPARE_PERCPU _IO('k', 0xb3)
#define KBENCH_WAIT_FOR_RCU _IO('k', 0xb8)
/* Takes what is free in the per-CPU allocator's first chunk, until the module is removed. */
#define KBENCH_FILL_PERCPU _IO('k', 0xb9)
/* Gives the neighbours a hash bucket each, as far as a choice of the key can. */
#define KBENCH_SPREAD_NEIGHBOURS _IO('k', 0xba)
/* Like a probe that forwards, this fails with EPERM while an interface that leads away is up. */
#define KBENCH_INJECT	_IOWR('k', 0xbb, struct kbench_injection)
/* Returns the nanoseconds of CPU that User-Mode Linux has had from its host, or 0 elsewhere. */
#define KBENCH_HOST_CPU_TIME _IO('k', 0xbc)
#define KBENCH_ONLINE_CPUS _IO('k', 0xbd)

#endif
