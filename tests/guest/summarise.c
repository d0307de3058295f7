// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs on the host: prints init's record of the samples on standard input, after their count. */
#include "guest.h"

void run(void)
{
	u32 count, *cycles;

	read_exactly(0, &count, sizeof(count));
	cycles = allocate(count * sizeof(*cycles));
	read_exactly(0, cycles, count * sizeof(*cycles));
	read_exactly(0, plan.id, sizeof(plan.id));
	record("clock 1 1");
	record("check 0 0 0 0 0");
	record_lines("trie", "Main:\n\n\tLeaves:    3\na|b@c\x01\n", "");
	report_mean(0, cycles, count, &(struct kbench_job){ .timed = count * BATCH });
	report_samples(0, cycles, count);
	record_metric(0, "up", 2000000000000, 3);
	record_metric(0, "down", -1, 8);
	record_metric(1, "other", 1, 1);
	print_record();
	sys(exit, 0);
}
