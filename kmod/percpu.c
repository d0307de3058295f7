// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures the free room in the per-CPU allocator's pages, which /proc does not report. */
#include <linux/gfp.h>
#include <linux/percpu.h>

#include "kbench.h"

long kbench_spare_percpu(void)
{
	long bytes = 0;
#ifdef PCPU_MIN_ALLOC_SIZE /* 4.14 */
	void __percpu *list = NULL;
	void * __percpu *link;

	/* An allocation that cannot sleep gets no new page, so these take just what is spare. */
	preempt_disable();
	while ((link = alloc_percpu_gfp(void *, GFP_NOWAIT | __GFP_NOWARN))) {
		*this_cpu_ptr(link) = list;
		list = link;
		bytes += sizeof(void *) * num_possible_cpus();
	}
	while ((link = list)) {
		list = *this_cpu_ptr(link);
		free_percpu(link);
	}
	preempt_enable();
#elif defined(alloc_percpu_gfp) /* 3.18. Before it, the allocator keeps no pages in reserve. */
	/* Such allocations would end where a chunk's map of areas is full, and make that grow. */
	bytes = -EOPNOTSUPP;
#endif
	return bytes;
}

/* The allocator's first chunk has 28 kB to hand out, and up to a page more. */
#define BALLAST (48 << 10)

static void __percpu *ballast;

int kbench_fill_percpu(void)
{
	void * __percpu *link;
	unsigned int bytes;

	for (bytes = 0; bytes < BALLAST; bytes += sizeof(void *)) {
		link = alloc_percpu(void *);
		if (!link)
			return -ENOMEM;
		*per_cpu_ptr(link, 0) = xchg(&ballast, link);
	}
	return 0;
}

void kbench_release_percpu(void)
{
	void * __percpu *link;

	while ((link = ballast)) {
		ballast = *per_cpu_ptr(link, 0);
		free_percpu(link);
	}
}
