// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The `model` meter's QEMU plugin: follows the first vCPU through the windows that the guest marks.
 * Of the other vCPUs, the contenders, it sees only the writes. All vCPUs take turns in one thread.
 *
 * Arguments: LEVEL=ENTRIES:WAYS for each cache and TLB, EVENT=PICOSECONDS for each cost, window=N,
 * stores=N, misses=N, batch=N, rounds=N, and names=A:B:... for the scenarios. batches=N:M:...
 * gives each scenario a batch of its own size. profile=1 adds each instruction to the report,
 * and sharing=1 the cache lines that the vCPUs share. all_cpus=1 takes the instructions of all
 * vCPUs through the one simulated core, in the order in which they run.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "qemu_api.h"

/*
 * Instructions that run one after another, up to a branch or a marker. QEMU also cuts its blocks
 * at page ends and timer deadlines; nothing that is counted depends on those cuts.
 */
struct site {
	uint64_t start;
	struct branch last;	/* the last instruction, though it may be no branch */
	struct tally {
		uint64_t runs, events[EVENTS];
	} of_batches, rest;
	struct site *older;
	struct code *code;	/* of each instruction, for a profile */
	unsigned int id, length;
	struct instruction instructions[];
};

struct ledger ledger;

static unsigned int batch, rounds, profiling, sharing, all_cpus;
static char *names, *batches;

static struct site *sites;
static enum { FIRMWARE, KERNEL, INIT } stage;
static bool instrumenting, in_scenario, timed;
static enum marker window;	/* that began it; NO_MARKER outside one */
static uint64_t totals[RELEASE + 1];	/* of the timed windows, by that marker */
static bool leading;	/* this batch, among the timed ones, only warms the CPU */
static struct site *current;	/* NULL outside a window */
static const struct instruction *running;	/* the instruction of `current` that has started */
static uint64_t last_address;	/* after a call or a return, that of the return address */
static bool by_operation;	/* a timed window marks each operation, if there are contenders */
static uint64_t other_windows, other_operations;	/* a bit for each vCPU that is in one */

/* QEMU calls back only for a site and for an access. This runs the instructions in between. */
static void run_up_to(const struct instruction *instruction)
{
	while (running < instruction) {
		core_finish(running);
		if (profiling && window == BEGIN)
			ledger.events += EVENTS;
		core_start(++running);
	}
}

static void finish_site(void)
{
	run_up_to(current->instructions + current->length - 1);
	core_finish(running);
}

static void on_site(unsigned int vcpu, void *data)
{
	static uint64_t uncounted[EVENTS];
	struct site *site = data;
	struct tally *tally = window == BEGIN ? &site->of_batches : &site->rest;

	if (!window || (vcpu && !all_cpus))
		return;
	if (current) {
		/* QEMU starts a repeated string instruction anew for some or all of its turns. */
		if (current->last.kind == REPEAT && site->last.next == current->last.next)
			return;
		finish_site();
		branches_resolve(&current->last, site->start);
		if (profiling && window == BEGIN)
			profile_branch(&current->last, last_address);
	}
	current = site;
	tally->runs += !leading || window != BEGIN;
	if (profiling && window == BEGIN)
		ledger.events = profile_site(site->id, site->code, site->length, tally->events);
	else
		ledger.events = leading && window == BEGIN ? uncounted : tally->events;
	memory_fetch(site->start, site->last.next);
	running = site->instructions;
	core_start(running);
}

static void on_access(unsigned int vcpu, uint32_t info, uint64_t address, void *data)
{
	const struct instruction *last;

	if (vcpu && timed && other_windows >> vcpu & 1 && qemu_plugin_mem_is_store(info))
		sharing_other_store(address, !(other_operations >> vcpu & 1));
	if (!current || (vcpu && !all_cpus))
		return;
	/* An instruction of another site is that string instruction. */
	last = current->instructions + current->length - 1;
	run_up_to(data >= (void *)current->instructions && data <= (void *)last ? data : last);
	last_address = address;
	core_access(running, address, 1u << qemu_plugin_mem_size_shift(info),
		    qemu_plugin_mem_is_store(info));
	if (by_operation && !running->on_stack)
		sharing_access(current->start, address, 1u << qemu_plugin_mem_size_shift(info),
			       qemu_plugin_mem_is_store(info));
}

static void start_scenario(void)
{
	core_reset();
	memory_reset();
	branches_reset();
	for (struct site *site = sites; site; site = site->older)
		site->last.rank = 0;
	in_scenario = true;
	timed = false;
}

static void start_timing(void)
{
	for (struct site *site = sites; site; site = site->older)
		site->of_batches = site->rest = (struct tally){ 0 };
	memset(totals, 0, sizeof(totals));
	timed = true;
}

static void begin_window(enum marker marker)
{
	if (marker == BEGIN)
		core_next_batch();
	window = in_scenario ? marker : NO_MARKER;
	core_begin_window();
}

static void end_window(void)
{
	bool counts = timed && !(leading && window == BEGIN);
	uint64_t time;

	if (current)
		finish_site();
	time = core_end_window();
	totals[window] += counts ? time : 0;
	if (window == BEGIN) {
		if (counts)
			report_batch(time);
		if (profiling)
			profile_end_batch(time, counts);
		leading = false;
	}
	window = NO_MARKER;
	by_operation = false;
	current = NULL;
}

static void finish_scenario(void)
{
	unsigned int operations = batches ? strtoul(strsep(&batches, ":"), NULL, 10) : batch;

	report_scenario(operations, rounds);
	report_totals(totals[BEGIN], totals[RELEASE], totals[DEFERRED]);
	if (profiling)
		profile_report(operations);
	for (struct site *site = sites; site && timed; site = site->older) {
		if (site->of_batches.events[INSTRUCTIONS])
			report_site(true, site->start, site->of_batches.runs, site->of_batches.events);
		if (site->rest.events[INSTRUCTIONS])
			report_site(false, site->start, site->rest.runs, site->rest.events);
	}
	sharing_report();
	in_scenario = timed = false;
}

/* A window without operations is a change of the table. */
static void on_other_marker(unsigned int vcpu, enum marker marker)
{
	uint64_t bit = 1ull << vcpu;

	if (marker == END && timed && other_windows & ~other_operations & bit)
		sharing_next_of_other(true);
	if (marker == NEXT && timed)
		sharing_next_of_other(false);
	other_windows = marker == BEGIN || marker == NEXT ? other_windows | bit : other_windows & ~bit;
	other_operations = marker == NEXT ? other_operations | bit : other_operations & ~bit;
}

static void on_marker(unsigned int vcpu, void *data)
{
	if (vcpu && !all_cpus) {
		on_other_marker(vcpu, (uintptr_t)data);
		return;
	}
	switch ((enum marker)(uintptr_t)data) {
	case PREPARE:
		start_scenario();
		if (!instrumenting) {
			instrumenting = true;
			qemu_drop_translations();
		}
		break;
	case TIMED:
		start_timing();
		break;
	case BEGIN:
	case DEFERRED:
	case RELEASE:
		begin_window((uintptr_t)data);
		break;
	case END:
		end_window();
		break;
	case DONE:
		finish_scenario();
		break;
	case NEXT:
		by_operation = timed && sharing;
		if (by_operation)
			sharing_next_operation();
		break;
	case LONG:
		memory_waive_l1i_misses();
		break;
	case LEAD:
		leading = true;
		break;
	case NO_MARKER:
		break;
	}
}

static struct site *start_site(struct qemu_plugin_insn *insn, size_t room)
{
	struct site *site = allocate(1, sizeof(*site) + room * sizeof(*site->instructions));

	site->start = site->last.next = qemu_plugin_insn_vaddr(insn);
	if (profiling)
		site->code = allocate(room, sizeof(*site->code));
	site->id = sites ? sites->id + 1 : 0;
	site->older = sites;
	sites = site;
	qemu_plugin_register_vcpu_insn_exec_cb(insn, on_site, CB_NO_REGS, site);
	return site;
}

static void extend_site(struct site *site, struct qemu_plugin_insn *insn, const uint8_t *code,
			size_t size)
{
	struct instruction *instruction = &site->instructions[site->length++];

	instruction->kind = site->last.kind = decode_kind(code, size);
	instruction->on_stack = decode_stack_access(code, size);
	instruction->latency = decode_latency(code, size);
	instruction->operands = decode_operands(code, size);
	qemu_plugin_register_vcpu_mem_cb(insn, on_access, CB_NO_REGS, MEM_READ_WRITE, instruction);
	if (profiling) {
		struct code *copy = &site->code[site->length - 1];

		*copy = (struct code){ .address = site->last.next, .size = size };
		memcpy(copy->bytes, code, size);
	}
	site->last.next += size;
}

/*
 * QEMU moves an instruction that crosses a page to the next block, but some releases still list it
 * in this one. As a site of its own, it counts only if it runs.
 */
static bool may_cross_page(const struct qemu_plugin_insn *insn)
{
	return (qemu_plugin_insn_vaddr(insn) & 4095) > 4096 - LONGEST_INSTRUCTION;
}

/*
 * QEMU checks every write to a page from which it has translated code. Where the kernel reuses a
 * page of the firmware or of its own start-up for busy data, that makes a boot ten times slower.
 * So drop all translations when the kernel starts, and again when init does.
 */
static void forget_dead_code(uint64_t address)
{
	bool in_kernel = address >> 63;

	if (stage != INIT && in_kernel == (stage == FIRMWARE)) {
		stage++;
		qemu_drop_translations();
	}
}

static void on_translation(struct qemu_plugin_tb *tb)
{
	size_t count = qemu_plugin_tb_n_insns(tb);
	struct site *site = NULL;
	/* Init may mark windows too, but its own work is not the kernel's. */
	bool in_init = stage == INIT && !(qemu_plugin_tb_vaddr(tb) >> 63);

	if (!instrumenting)
		forget_dead_code(qemu_plugin_tb_vaddr(tb));
	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		size_t size = qemu_plugin_insn_size(insn);
		uint8_t buffer[LONGEST_INSTRUCTION];
		const uint8_t *code;
		enum marker marker;

		if (!size)
			continue;
		code = qemu_instruction_bytes(insn, buffer, sizeof(buffer));
		marker = decode_marker(code, size);
		if (marker) {
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_marker, CB_NO_REGS,
							       (void *)(uintptr_t)marker);
			site = NULL;
		} else if (instrumenting && !in_init) {
			if (!site || (i == count - 1 && may_cross_page(insn)))
				site = start_site(insn, count - i);
			extend_site(site, insn, code, size);
		}
	}
}

static void on_qemu_exit(void)
{
	report_print(names);
}

static bool parse_argument(const char *argument)
{
	unsigned int first, second;
	char key[32];

	if (sscanf(argument, "names=%ms", &names) == 1 ||
	    sscanf(argument, "batches=%ms", &batches) == 1 ||
	    sscanf(argument, "batch=%u", &batch) == 1 ||
	    sscanf(argument, "profile=%u", &profiling) == 1 ||
	    sscanf(argument, "all_cpus=%u", &all_cpus) == 1 ||
	    sscanf(argument, "sharing=%u", &sharing) == 1 ||
	    sscanf(argument, "rounds=%u", &rounds) == 1)
		return true;

	switch (sscanf(argument, "%31[^=]=%u:%u", key, &first, &second)) {
	case 3:
		return memory_configure(key, first, second);
	case 2:
		if (!strcmp(key, "misses"))
			return memory_limit_misses(first);
		if (core_configure(key, first))
			return true;
		for (int event = 0; event < EVENTS; event++) {
			if (!strcmp(key, event_names[event])) {
				ledger.costs[event] = first;
				return true;
			}
		}
	}
	return false;
}

EXPORT int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv)
{
	for (int i = 0; i < argc; i++) {
		if (!parse_argument(argv[i])) {
			fprintf(stderr, "kbench plugin: bad argument %s\n", argv[i]);
			return 1;
		}
	}
	if (!memory_configured() || !core_configured() || !batch || !rounds) {
		fputs("kbench plugin: every cache, TLB and queue, batch and rounds are needed\n", stderr);
		return 1;
	}
	qemu_attach(id, on_translation, on_qemu_exit);
	return !report_open();
}
