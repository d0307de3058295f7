// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The plugin's report, which model/report.py reads. It follows the guest's console on standard
 * output when QEMU exits, because a log is all that a LAVA server returns. Times are picoseconds
 * per operation, and every line starts with "kbench-model ".
 *
 *	begin EVENT...			the names of the counts in "site" lines
 *	scenario OPERATIONS
 *	round MEDIAN MAD
 *	times TIME:BATCHES...
 *	totals BATCHES RELEASE DEFERRED	picoseconds in all windows of each kind
 *	site ADDRESS RUNS COUNT...	the totals of straight-line code that starts there
 *	rest ADDRESS RUNS COUNT...	the same in the windows that are no batches
 *	frame ID CALLER RETURN		in a profile: a call, made in frame CALLER; 0 is the top
 *	code FRAME ADDRESS HEX COUNT...	in a profile: one instruction, for each operation
 *	contenders OPERATIONS		that other vCPUs began meanwhile, if there were any
 *	writes SITE ADDRESS OPERATIONS	code that writes a cache line which they write too
 *	reads SITE ADDRESS OPERATIONS	code that only reads a field of such a line
 *	figure NAME NANOSECONDS ns	each median of rounds, for LAVA's test cases
 *	end CRC				the CRC-32 of the lines before it
 */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model.h"

#define PREFIX		"kbench-model "
#define TIME_STEP	100
#define TIMES_PER_LINE	24

const char *const event_names[EVENTS] = {
	[INSTRUCTIONS] = "instructions",
	[ACCESSES] = "accesses",
	[TAKEN_BRANCHES] = "taken_branches",
	[MISPREDICTS] = "mispredicts",
	[ATOMICS] = "atomics",
	[SLOW_INSTRUCTIONS] = "slow_instructions",
	[DIVISIONS] = "divisions",
	[L1I_MISSES] = "l1i_misses",
	[L1D_MISSES] = "l1d_misses",
	[PREFETCHES] = "prefetches",
	[L2_MISSES] = "l2_misses",
	[L3_MISSES] = "l3_misses",
	[TLB_MISSES] = "tlb_misses",
	[PAGE_WALKS] = "page_walks",
	[CHAIN_CYCLES] = "chain_cycles",
	[STALLS] = "stall_ps",
};

static int output;
static uint64_t *batches;
static size_t batch_count, batch_room;
static struct map figures;	/* by the scenario's number */
static char *text;
static size_t text_size;

static FILE *out(void)
{
	static FILE *stream;

	if (stream)
		return stream;
	stream = open_memstream(&text, &text_size);
	if (!stream)
		abort();
	fputs(PREFIX "begin", stream);
	for (int event = 0; event < EVENTS; event++)
		fprintf(stream, " %s", event_names[event]);
	fputc('\n', stream);
	return stream;
}

/* QEMU closes standard output along with the serial port, before it tells plugins that it exits. */
bool report_open(void)
{
	output = dup(STDOUT_FILENO);
	return output >= 0;
}

void report_batch(uint64_t picoseconds)
{
	if (batch_count == batch_room) {
		batch_room = 2 * batch_room + 1024;
		batches = reallocarray(batches, batch_room, sizeof(*batches));
		if (!batches)
			abort();
	}
	batches[batch_count++] = picoseconds;
}

static int by_value(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* Sorts the values, leaves out `cut` at each end, and returns the mean of the rest. */
static uint64_t middle(uint64_t *values, size_t count, size_t cut)
{
	uint64_t sum = 0;

	qsort(values, count, sizeof(*values), by_value);
	for (size_t i = cut; i < count - cut; i++)
		sum += values[i];
	return sum / (count - 2 * cut);
}

static uint64_t median(uint64_t *values, size_t count)
{
	return middle(values, count, (count - 1) / 2);
}

/*
 * A round is a bootstrap sample: as many batches as there are, drawn with replacement. Rounds then
 * differ by the uncertainty of the figure. Parts of the run would differ by more, and would show
 * the warming of the caches and the kernel's periodic work as noise.
 */
static uint64_t *draw_round(uint64_t *state)
{
	uint64_t *values = allocate(batch_count, sizeof(*values));

	for (size_t i = 0; i < batch_count; i++) {
		*state = *state * 6364136223846793005ull + 1442695040888963407ull;
		values[i] = batches[(*state >> 32) % batch_count];
	}
	return values;
}

/*
 * A round's median is the mean of its middle fifth. Modelled times cluster by their number of misses,
 * and the middle batch alone would jump from one cluster to the next at the slightest change.
 */
static uint64_t report_round(uint64_t *state)
{
	uint64_t *values = draw_round(state);
	uint64_t centre = middle(values, batch_count, middle_cut(batch_count));

	for (size_t i = 0; i < batch_count; i++)
		values[i] = values[i] > centre ? values[i] - centre : centre - values[i];
	fprintf(out(), PREFIX "round %" PRIu64 " %" PRIu64 "\n", centre,
		median(values, batch_count));
	free(values);
	return centre;
}

static void report_times(void)
{
	size_t start = 0, on_line = 0;

	for (size_t i = 0; i < batch_count; i++)
		batches[i] = (batches[i] + TIME_STEP / 2) / TIME_STEP * TIME_STEP;
	qsort(batches, batch_count, sizeof(*batches), by_value);
	for (size_t i = 1; i <= batch_count; i++) {
		if (i < batch_count && batches[i] == batches[start])
			continue;
		fprintf(out(), "%s %" PRIu64 ":%zu", on_line ? "" : PREFIX "times",
			batches[start], i - start);
		start = i;
		on_line = (on_line + 1) % TIMES_PER_LINE;
		if (!on_line || i == batch_count)
			fputc('\n', out());
	}
}

void report_scenario(unsigned int batch, unsigned int rounds)
{
	uint64_t *medians, state = 0;

	fprintf(out(), PREFIX "scenario %zu\n", batch_count * batch);
	if (!batch_count)
		return;
	if (rounds > batch_count)
		rounds = batch_count;
	for (size_t i = 0; i < batch_count; i++)
		batches[i] /= batch;
	medians = allocate(rounds, sizeof(*medians));
	for (unsigned int i = 0; i < rounds; i++)
		medians[i] = report_round(&state);
	*map_at(&figures, figures.used) = median(medians, rounds);
	free(medians);
	report_times();
	batch_count = 0;
}

void report_totals(uint64_t of_batches, uint64_t release, uint64_t deferred)
{
	fprintf(out(), PREFIX "totals %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", of_batches, release,
		deferred);
}

void report_site(bool of_batch, uint64_t address, uint64_t runs, const uint64_t *events)
{
	fprintf(out(), PREFIX "%s %" PRIx64 " %" PRIu64, of_batch ? "site" : "rest", address, runs);
	for (int event = 0; event < EVENTS; event++)
		fprintf(out(), " %" PRIu64, events[event]);
	fputc('\n', out());
}

void report_frame(unsigned int id, unsigned int caller, uint64_t return_address)
{
	fprintf(out(), PREFIX "frame %u %u %" PRIx64 "\n", id, caller, return_address);
}

void report_instruction(unsigned int frame, const struct code *code, const double *events)
{
	fprintf(out(), PREFIX "code %u %" PRIx64 " ", frame, code->address);
	for (int i = 0; i < code->size; i++)
		fprintf(out(), "%02x", code->bytes[i]);
	for (int event = 0; event < EVENTS; event++)
		fprintf(out(), " %g", events[event]);
	fputc('\n', out());
}

void report_contenders(uint64_t operations)
{
	fprintf(out(), PREFIX "contenders %" PRIu64 "\n", operations);
}

void report_shared(bool writes, uint64_t site, uint64_t address, double operations)
{
	fprintf(out(), PREFIX "%s %" PRIx64 " %" PRIx64 " %g\n", writes ? "writes" : "reads", site,
		address, operations);
}

static uint32_t checksum(const char *bytes, size_t size)
{
	uint32_t crc = ~0u;

	while (size--) {
		crc ^= (uint8_t)*bytes++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

/* QEMU's console may have left standard output non-blocking. */
static void print(const char *bytes, size_t size)
{
	struct pollfd ready = { .fd = output, .events = POLLOUT };

	while (size) {
		ssize_t written = write(output, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&ready, 1, -1);
		} else if (errno != EINTR) {
			return;
		}
	}
}

/* A kernel that lacks a scenario marks nothing for it. Then the names cannot be matched up. */
static void report_figures(char *names)
{
	size_t named = !!names;

	for (const char *c = names; c && *c; c++)
		named += *c == ':';
	for (size_t i = 0; i < figures.used; i++) {
		if (named == figures.used)
			fprintf(out(), PREFIX "figure %s", strsep(&names, ":"));
		else
			fprintf(out(), PREFIX "figure timed-%zu", i + 1);
		fprintf(out(), " %.2f ns\n", *map_at(&figures, i) / 1000.0);
	}
}

void report_print(char *names)
{
	report_figures(names);
	fflush(out());
	fprintf(out(), PREFIX "end %08" PRIx32 "\n", checksum(text, text_size));
	fflush(out());
	print("\n", 1);
	print(text, text_size);
}
