// SPDX-License-Identifier: GPL-2.0-or-later
/* Histogram triggers: the entry keeps the time, and the return feeds the difference to a third. */
#include "tracer.h"

#define LATENCY TRACING "events/synthetic/kbench_latency/"

static const char *const steps[][2] = {
	{ TRACING "synthetic_events", "kbench_latency u64 ns\n" },
	{ LATENCY "trigger", "hist:keys=ns.log2:vals=ns\n" },
	{ ENTER "trigger", "hist:keys=common_pid:entered=common_timestamp\n" },
	{ LEAVE "trigger", "hist:keys=common_pid:took=common_timestamp-$entered:"
			   "onmatch(kbench.enter).kbench_latency($took)\n" },
};

void start_tracer(void)
{
	for (u32 i = 0; i < ARRAY_SIZE(steps); i++)
		must(write_text(steps[i][0], steps[i][1]), "set up the histogram triggers");
}

/* A row reads "{ ns: ~ 2^9  } hitcount:       1234  ns:     555555". */
void report_latencies(void)
{
	const char *row = read_text(LATENCY "hist");

	while ((row = after(row, "2^")))
		record("latency %llu %llu %llu", number_at(row), number_at(after(row, "hitcount:")),
		       number_at(after(row, " ns:")));
}
