// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counts the cache lines that an operation of the first vCPU writes and another vCPU writes too.
 * Both must do so while the scenario is timed. The order in which they run does not matter.
 */
#include <stdlib.h>

#include "model.h"

#define LINE_BITS 6
#define RARE 50		/* less than once in so many operations */

/* Counts the operations in which one instruction was the first to write one line. */
struct write {
	const struct instruction *instruction;
	uint64_t site, address, operations;
	struct write *next;
};

struct line {
	bool by_contender;
	uint64_t last_operation;
	struct write *writes;
	struct line *older;
};

static struct map by_number;
static struct line *lines;
static uint64_t operation = 1;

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
	operation++;
}

void sharing_contender_store(uint64_t address)
{
	line_at(address)->by_contender = true;
}

void sharing_store(uint64_t site, const struct instruction *instruction, uint64_t address)
{
	struct line *line = line_at(address);
	struct write *write = line->writes;

	if (line->last_operation == operation)
		return;
	line->last_operation = operation;
	while (write && write->instruction != instruction)
		write = write->next;
	if (!write) {
		write = allocate(1, sizeof(*write));
		*write = (struct write){ instruction, site, address, 0, line->writes };
		line->writes = write;
	}
	write->operations++;
}

/*
 * Reports the shared writes, and frees them. An instruction's rare writes are summed up under one
 * of their addresses, so that the report stays short.
 */
void sharing_report(void)
{
	struct map by_instruction = { 0 };
	struct write *totals = NULL, *write;

	while (lines) {
		struct line *line = lines;

		while ((write = line->writes)) {
			uint64_t *total = map_at(&by_instruction, (uintptr_t)write->instruction);
			bool rare = write->operations * RARE < operation;

			line->writes = write->next;
			if (!line->by_contender) {
				free(write);
			} else if (rare && *total) {
				((struct write *)(uintptr_t)*total)->operations += write->operations;
				free(write);
			} else {
				if (rare)
					*total = (uintptr_t)write;
				write->next = totals;
				totals = write;
			}
		}
		lines = line->older;
		free(line);
	}
	while ((write = totals)) {
		report_shared(write->site, write->address, write->operations);
		totals = write->next;
		free(write);
	}
	map_clear(&by_instruction);
	map_clear(&by_number);
	operation = 1;
}
