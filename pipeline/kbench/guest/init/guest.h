/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The library with which each workload's init is linked. */
#ifndef GUEST_H
#define GUEST_H

#include "runtime.h"
#include "uapi.h"

/* BATCH and ROUNDS come from kbench.core, on the compiler's command line. */

/* Long enough for a few grace periods, so that deferred work is over before a timing. */
#define SETTLE_MS 50

/*
 * The start of /plan, as guest/plan.py writes it. Then come the steps that build the router, and
 * the scenarios, and the untimed frames if one of those forwards packets. The routes are in
 * /routes, and an address for each of them is in /check.
 */
struct plan {
	char id[32];
	u32 family;		/* 4 or 6 */
	u32 routes;
	u32 checks;
	u32 scenarios;
	u32 poweroff;
};

/* Each is followed by the steps that prepare the router for it. */
struct scenario {
	char name[44];
	char probe[KBENCH_NAME_SIZE];
	char ingress[16];	/* as in struct kbench_job, but by name */
	u8 sender[16];
	u32 seen;		/* an earlier scenario had the same destinations */
	u32 warmup, timed, check;
	u32 followed;		/* `timed` if the probe forwards packets, or else 0 */
	/* Where the plan has its addresses, then the next hop of each followed and checked one. */
	u32 offset;
	u32 primer, primer_offset;	/* looked up beforehand, as in ProbeLoad.primer */
	u32 cpus;
	u32 leads, batch, traffic;	/* as in struct kbench_job */
	u32 changes;		/* rows as in /routes, after the next hops: routes that come and go */
};

struct outcome {
	struct scenario scenario;
	const u8 *addresses;	/* good until the next scenario runs */
	u64 twice_median;	/* in cycles for a batch; 0 if nothing was timed */
};

struct refusals {
	u32 count;
	u32 first, error;	/* the first one's index and errno */
};

/* boot.c */
extern struct plan plan;
extern int plan_fd, module_fd;
void boot(void);
/* Returns the TSC's rate in kHz. */
u64 report_clock(void);
u64 rough_tsc_khz(void);

static inline u32 address_size(void)
{
	return plan.family == 4 ? 4 : 16;
}

/* deferred.c */
#define LOWEST_PRIORITY 19	/* at which init lets the kernel's threads go first */
void finish_earlier_work(void);
/* Lets the kernel do what it has put off, and returns the cycles that this took from init. */
u64 time_deferred_work(u64 tsc_khz);
void spin(u64 cycles);

/* script.c */
#define TIMED_OUT (-1)
/* Does nothing in a guest without scripts. */
void prepare_for_scripts(void);
/* Returns the shell's status as wait() gives it, or TIMED_OUT. */
int run_script(const char *path);
/* Call this once, for the last script. It also records what the earlier ones printed. */
void record_script(const char *name, int status);
/* Runs the scenario's setup, if it has one. Returns false, and records it, if that fails. */
bool run_setup(void);

/* steps.c */
/*
 * Carries out the plan's next steps. Returns NULL, or what this kernel lacks. Steps build on each
 * other, so after a lack none is carried out any more.
 */
const char *replay_steps(void);
void forget_lack(void);
int interface_index(const char *name);

/* routes.c */
#define ROUTES_PER_BATCH 128	/* in one system call */
struct message;
void add_next_hop(const struct message *route, const u8 *gateway);
/* Adds a further gateway to the last next hop. */
void add_path(const u8 *gateway);
/* Returns the index of the first next hop with this gateway, or their count if none has it. */
u32 find_next_hop(const u8 *gateway);
bool leads_to(u32 next_hop, const u8 *gateway);
/* Message i lies from starts[i] to starts[i + 1], and its sequence number modulo that size is i. */
void send_batch(const void *messages, const u32 *starts, u32 count, struct refusals *refusals);
/* Writes a request for a row of /routes, which needs a `struct message` at most. Returns its size. */
u32 write_request(void *to, const u8 *row, u32 sequence, bool deletes);
struct refusals load_routes(void);
u32 count_dumped_routes(void);

/* table.c */
void load_table(void);
void walk_table(void);

/* check.c. Returns false if this kernel does not offer the probe. */
bool check_routes(const char *probe);

/* memory.c */
void count_memory_before_load(void);
void count_memory_after_load(void);
void record_memory(u32 index, u32 cpus);

/* scenario.c. Takes the next scenario from the plan. */
void run_scenario(u32 index, struct outcome *outcome);

/* transmissions.c */
void report_transmissions(u32 index, const struct kbench_transmission *transmissions,
			  const u8 *expected, u32 count);

/* inject.c. Takes the untimed frames from the plan. Their steps spoil the table. */
void inject_frames(void);

/* statistics.c. Reorders `cycles`, and returns twice their median. */
u64 report_samples(u32 index, u32 *cycles, u32 count);
void report_mean(u32 index, const u32 *cycles, u32 count, const struct kbench_job *job);

/* record.c */
PRINTF(1) void record(const char *pattern, ...);
/* Records as "`tag` line" each line of `text` that starts with `prefix`. */
void record_lines(const char *tag, const char *text, const char *prefix);
/* Records amount / count as a scenario's value of the metric `name`. */
void record_metric(u32 index, const char *name, long amount, u64 count);
void print_record(void);
/* For a reader of the console, such as LAVA. kbench itself trusts only the record. */
void print_figure(const char *name, u64 cycles, u64 operations, u64 tsc_khz);
void print_end_mark(void);

#endif
