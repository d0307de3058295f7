/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef KBENCH_MODEL_H
#define KBENCH_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is counted. The report names them, so that their order matters nowhere else. */
enum event {
	INSTRUCTIONS,
	ACCESSES,
	TAKEN_BRANCHES,
	MISPREDICTS,
	ATOMICS,
	SLOW_INSTRUCTIONS,
	DIVISIONS,
	L1I_MISSES,
	L1D_MISSES,
	PREFETCHES,
	L2_MISSES,
	L3_MISSES,
	TLB_MISSES,
	PAGE_WALKS,
	CHAIN_CYCLES,	/* spent waiting for a chain of instructions that miss nothing */
	STALLS,		/* picoseconds spent waiting for misses, divisions and atomics */
	EVENTS
};

/* Where events are booked, and the clock. All times are picoseconds. */
extern struct ledger {
	uint64_t *events;
	uint64_t now;
	uint64_t costs[EVENTS];
} ledger;

/* Counts one event and returns its cost. The caller decides when that time passes. */
static inline uint64_t count_event(enum event event)
{
	ledger.events[event]++;
	return ledger.costs[event];
}

static inline void book(enum event event, unsigned int count)
{
	ledger.events[event] += count;
	ledger.now += ledger.costs[event] * count;
}

static inline uint64_t later(uint64_t one, uint64_t other)
{
	return one > other ? one : other;
}

/* map.c: from a 64-bit key to a word that starts as 0. The pointer lasts until the next call. */
struct map {
	struct map_slot *slots;
	size_t size, used;
};

void *allocate(size_t count, size_t size);
uint64_t *map_at(struct map *map, uint64_t key);
void map_clear(struct map *map);

/* decode.c */
enum kind {
	PLAIN, ATOMIC, SLOW, DIVISION, FENCE, REPEAT,
	CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN
};

enum marker { NO_MARKER, PREPARE, TIMED, BEGIN, END, DONE, NEXT, LONG, LEAD, DEFERRED, RELEASE };

bool decode_prefix(uint8_t byte);
enum kind decode_kind(const uint8_t *code, size_t size);
unsigned int decode_latency(const uint8_t *code, size_t size);
bool decode_stack_access(const uint8_t *code, size_t size);
enum marker decode_marker(const uint8_t *code, size_t size);

/* operands.c: sets of the 16 registers and the flags */
#define REGISTERS 17

struct operands {
	uint32_t address, reads, writes;
	bool scaled;	/* the address has an index that is multiplied */
};

struct operands decode_operands(const uint8_t *code, size_t size);

/* core.c: an instruction starts, makes its accesses, and finishes. */
struct instruction {
	enum kind kind;
	bool on_stack;
	uint8_t latency;
	struct operands operands;
};

bool core_configure(const char *name, unsigned int size);
bool core_configured(void);
void core_reset(void);
void core_next_batch(void);
void core_begin_window(void);
uint64_t core_end_window(void);
void core_start(const struct instruction *instruction);
void core_access(const struct instruction *instruction, uint64_t address, unsigned int size,
		 bool is_store);
void core_finish(const struct instruction *instruction);
void core_mispredict(void);

/* memory.c */
bool memory_configure(const char *level, unsigned int entries, unsigned int ways);
bool memory_limit_misses(unsigned int count);
bool memory_configured(void);
void memory_reset(void);
/* Until the next reset, code that misses the first cache and hits the second costs nothing. */
void memory_waive_l1i_misses(void);
void memory_fetch(uint64_t start, uint64_t end);
/* Returns when the data is there, if it is asked for at `start`. */
uint64_t memory_access(uint64_t address, uint64_t start);

/* branches.c */
struct branch {
	enum kind kind;
	uint32_t rank;	/* 0 until it has run since the last reset; the owner clears it then */
	uint64_t next;	/* the address after it */
};

void branches_reset(void);
void branches_resolve(struct branch *branch, uint64_t target);

/* sharing.c. `site` is where the code around the instruction starts. */
void sharing_next_operation(void);
void sharing_access(uint64_t site, uint64_t address, unsigned int size, bool is_store);
/* Another vCPU begins an operation like the first one's, or else a change of the table. */
void sharing_next_of_other(bool is_change);
void sharing_other_store(uint64_t address, bool in_change);
void sharing_report(void);

/* profile.c */
#define LONGEST_INSTRUCTION 16

struct code {
	uint64_t address;
	uint8_t size, bytes[LONGEST_INSTRUCTION];
};

/*
 * Returns where to book the events of the site's first instruction; those of the others follow.
 * When a timed batch ends, all are added to `site_events`.
 */
uint64_t *profile_site(uint32_t site, const struct code *code, unsigned int length,
		       uint64_t *site_events);
/* `slot` is the place in the stack at which a call has left its return address. */
void profile_branch(const struct branch *branch, uint64_t slot);
void profile_end_batch(uint64_t time, bool timed);
void profile_report(unsigned int batch);

/* report.c */
extern const char *const event_names[EVENTS];

/* How many batches lie on each side of the middle fifth. */
static inline size_t middle_cut(size_t batches)
{
	return batches * 2 / 5;
}

bool report_open(void);
void report_batch(uint64_t picoseconds);
void report_scenario(unsigned int batch, unsigned int rounds);
void report_totals(uint64_t of_batches, uint64_t release, uint64_t deferred);
void report_site(bool of_batch, uint64_t address, uint64_t runs, const uint64_t *events);
void report_frame(unsigned int id, unsigned int caller, uint64_t return_address);
void report_instruction(unsigned int frame, const struct code *code, const double *events);
void report_contenders(uint64_t operations);
void report_shared(bool writes, uint64_t site, uint64_t address, double operations);
void report_print(char *names);

#endif
