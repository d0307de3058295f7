// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counts the cache lines that an operation of the first vCPU uses and another vCPU writes. Both must
 * do so while the scenario is timed. The order in which they run does not matter.
 *
 * A line is a shared write if the operation writes it. It is a shared read if the operation reads a
 * field of it that the first vCPU never writes, but no more often than the others write the line.
 */
#include <stdlib.h>

#include "model.h"

#define LINE_BITS 6
#define RARE 50		/* less than once in so many operations */

/* The operations that read one field, or in which one site was the first to write the line. */
struct use {
	uint64_t site, address, bytes, last_operation;
	double operations;
	struct use *next;
};

struct line {
	uint64_t written;	/* a bit for each byte that the first vCPU writes */
	uint64_t last_operation, last_of_others;
	uint64_t by_operations, by_changes;	/* how many of the others' wrote it */
	struct use *writes, *reads;
	struct line *older;
};

static struct map by_number;
static struct line *lines;
static uint64_t operations, others_operations, changes;

static struct line *line_at(uint64_t address)
{
	uint64_t *entry = map_at(&by_number, address >> LINE_BITS);

	if (!*entry) {
		struct line *line = allocate(1, sizeof(*line));

		line->older = lines;
		lines = line;
		*entry = (uintptr_t)line;
	}
	return (struct line *)(uintptr_t)*entry;
}

void sharing_next_operation(void)
{
	operations++;
}

void sharing_next_of_other(bool is_change)
{
	changes += is_change;
	others_operations += !is_change;
}

void sharing_other_store(uint64_t address, bool in_change)
{
	struct line *line = line_at(address);
	uint64_t now = others_operations + changes + 1;

	if (line->last_of_others == now)
		return;
	line->last_of_others = now;
	line->by_changes += in_change;
	line->by_operations += !in_change;
}

void sharing_access(uint64_t site, uint64_t address, unsigned int size, bool is_store)
{
	struct line *line = line_at(address);
	uint64_t bytes = ((1ull << size) - 1) << address % (1 << LINE_BITS);
	struct use **use = is_store ? &line->writes : &line->reads;

	if (is_store) {
		line->written |= bytes;
		if (line->last_operation == operations)
			return;
		line->last_operation = operations;
	}
	while (*use && (is_store ? (*use)->site != site : (*use)->bytes != bytes))
		use = &(*use)->next;
	if (!*use) {
		*use = allocate(1, sizeof(**use));
		**use = (struct use){ site, address, bytes };
	}
	(*use)->operations += (*use)->last_operation != operations;
	(*use)->last_operation = operations;
}

/* The field that is read most often stands for its line. */
static struct use *shared_read(const struct line *line)
{
	double writes = line->by_changes;
	struct use *most = NULL;

	if (others_operations)
		writes += (double)line->by_operations * operations / others_operations;
	for (struct use *read = line->reads; read; read = read->next)
		if (!(read->bytes & line->written) && (!most || read->operations > most->operations))
			most = read;
	if (most && most->operations > writes)
		most->operations = writes;
	return most;
}

/* A site's rare uses are summed up under one of their addresses, so that the report stays short. */
static void report_uses(bool writes)
{
	struct map rare = { 0 };

	for (int pass = 0; pass < 2; pass++) {
		for (const struct line *line = lines; line; line = line->older) {
			struct use *use = writes ? line->writes : line->reads;

			for (; use && line->last_of_others; use = use->next) {
				uint64_t *sum = map_at(&rare, use->site);

				if (pass && use->operations) {
					report_shared(writes, use->site, use->address, use->operations);
				} else if (pass || use->operations * RARE >= operations) {
					continue;
				} else if (*sum) {
					((struct use *)(uintptr_t)*sum)->operations += use->operations;
					use->operations = 0;
				} else if (use->operations) {
					*sum = (uintptr_t)use;
				}
			}
		}
	}
	map_clear(&rare);
}

static void free_uses(struct use *use)
{
	for (struct use *next; use; use = next) {
		next = use->next;
		free(use);
	}
}

void sharing_report(void)
{
	if (others_operations + changes)
		report_contenders(others_operations + changes);
	for (struct line *line = lines; line; line = line->older) {
		const struct use *shared = shared_read(line);

		for (struct use *read = line->reads; read; read = read->next)
			if (read != shared)
				read->operations = 0;
	}
	report_uses(true);
	report_uses(false);
	for (struct line *older; lines; lines = older) {
		older = lines->older;
		free_uses(lines->writes);
		free_uses(lines->reads);
		free(lines);
	}
	map_clear(&by_number);
	operations = others_operations = changes = 0;
}
