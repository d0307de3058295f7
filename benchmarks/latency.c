// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The time of one dependent load, by working set. It jumps where the host's L3 cache ends, which
 * on a shared machine is well before its nominal size.
 *
 *	gcc -O2 -o /tmp/latency benchmarks/latency.c && /tmp/latency
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LOADS 1000000

struct line {
	struct line *next;
} __attribute__((aligned(64)));

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void chase(struct line *line, size_t loads)
{
	while (loads--)
		line = *(struct line *volatile *)&line->next;
}

int main(void)
{
	for (size_t mb = 1; mb <= 256; mb *= 2) {
		size_t count = (mb << 20) / sizeof(struct line);
		struct line *lines = aligned_alloc(4096, mb << 20);
		double start;

		if (!lines)
			return 1;
		/* Each line goes in after a random earlier one, which gives one random cycle. */
		lines[0].next = lines;
		for (size_t i = 1; i < count; i++) {
			struct line *before = &lines[random() % i];

			lines[i].next = before->next;
			before->next = &lines[i];
		}
		chase(lines, count);
		start = now_ns();
		chase(lines, LOADS);
		printf("%4zu MB %6.0f ns\n", mb, (now_ns() - start) / LOADS);
		free(lines);
	}
	return 0;
}
