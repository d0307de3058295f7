/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What trace.c asks of ftrace.c or of bpf.c, whichever is linked with it. */
#ifndef TRACER_H
#define TRACER_H

#include "guest.h"

#define TRACING "/sys/kernel/tracing/"
/* trace.c defines these two kprobe events, at the function's entry and return. */
#define ENTER TRACING "events/kbench/enter/"
#define LEAVE TRACING "events/kbench/leave/"

void start_tracer(void);
/* Records "latency N CALLS SUM" for the calls so far that took more than 2^(N-1) ns, up to 2^N. */
void report_latencies(void);

#endif
