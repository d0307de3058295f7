// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The metric `memory`: the bytes that loading the table left allocated, for each route.
 *
 * Every allocator gets its memory as pages, so this counts what is free: free pages, and the room
 * in the pages of the slabs and of the per-CPU allocator. Everything else is in use.
 */
#include "guest.h"

#include <linux/mman.h>
#include <linux/sysinfo.h>

#define PAGE 4096
#define MAX_SLABS 900
#define SAMPLES 40
#define STILL 1000

/* How many bytes a count may be off: for page tables and timers, a thread, and unflushed slabs. */
#define MARGIN 6000
#define THREAD_MARGIN (32 << 10)
#define SLAB_MARGIN (1 << 20)
/* For each CPU, the per-CPU allocator's reserve, where the module cannot count it. */
#define PERCPU_MARGIN (5 * PAGE)
/* No value is given with a wider margin than this for each route: half of the metric's floor. */
#define MAX_MARGIN 3

struct count {
	long free, threads;
};

/* These stay open, since opening a file allocates. */
static int buddyinfo, zoneinfo, slabinfo, drop_caches, shrink[MAX_SLABS];
static u32 slabs, percpu_margin;
static struct count before, after_load;

static const char *next_line(const char *text)
{
	return after(text, "\n");
}

static const char *next_word(const char *text)
{
	while (*text > ' ')
		text++;
	while (*text == ' ')
		text++;
	return text;
}

/* The counters behind MemFree lag. These lists do not, but each CPU holds some pages back. */
static long free_pages(void)
{
	const char *text = reread_text(buddyinfo);
	long pages = 0;

	/* "Node 0, zone    DMA32   3   1   0 ...", by order */
	while ((text = after(text, "zone "))) {
		text = next_word(text - 1);
		for (int order = 0; *(text = next_word(text)) > ' '; order++)
			pages += number_at(text) << order;
	}
	for (text = reread_text(zoneinfo); (text = after(text, " count:"));)
		pages += number_at(text);
	return pages;
}

/* "name active_objs num_objs objsize objperslab pagesperslab ..." after two lines of titles */
static const char *first_slab(void)
{
	return next_line(next_line(reread_text(slabinfo)));
}

static long spare_slab_bytes(void)
{
	long bytes = 0;

	for (const char *line = first_slab(); line && *line; line = next_line(line)) {
		long column[5];

		for (u32 i = 0; i < ARRAY_SIZE(column); i++)
			column[i] = number_at(line = next_word(line));
		bytes += (column[1] - column[0]) * column[4] * PAGE / (column[3] ?: 1);
	}
	return bytes;
}

static void open_files(void)
{
	buddyinfo = sys(open, "/proc/buddyinfo", O_RDONLY);
	zoneinfo = sys(open, "/proc/zoneinfo", O_RDONLY);
	slabinfo = sys(open, "/proc/slabinfo", O_RDONLY);
	drop_caches = sys(open, "/proc/sys/vm/drop_caches", O_WRONLY);
	for (const char *line = first_slab(); line && *line; line = next_line(line)) {
		char name[64], path[96];

		format(name, sizeof(name), "%s", line);
		for (char *end = name; *end; end++)
			*end = *end == ' ' ? '\0' : *end;
		format(path, sizeof(path), "/sys/kernel/slab/%s/shrink", name);
		if (slabs < MAX_SLABS && (shrink[slabs] = sys(open, path, O_WRONLY)) >= 0)
			slabs++;
	}
}

static long spare_percpu_bytes(void)
{
	long bytes = sys(ioctl, module_fd, KBENCH_SPARE_PERCPU);

	if (bytes != -EOPNOTSUPP)
		return must(bytes, "ask the module");
	percpu_margin = PERCPU_MARGIN;
	return 0;
}

static long free_bytes(void)
{
	long bytes;

	/* This also starts the frees that kfree_rcu() would put off for seconds. */
	sys(pwrite64, drop_caches, "2", 1, 0);
	sleep_ms(SETTLE_MS);
	/* SLUB counts as used every object that a CPU holds ready, until it is made to shrink. */
	for (u32 i = 0; i < slabs; i++)
		sys(pwrite64, shrink[i], "1", 1, 0);
	bytes = free_pages() * PAGE + spare_slab_bytes();
	/* Last, since it makes the allocator take more pages. */
	return bytes + spare_percpu_bytes();
}

/* Counts until deferred frees are over. Gives no free bytes if the count never stands still. */
static struct count count_free(void)
{
	long last = free_bytes();

	for (int sample = 0; sample < SAMPLES; sample++) {
		long now = free_bytes();
		struct sysinfo system;

		if (__builtin_labs(now - last) <= STILL) {
			sys(sysinfo, &system);
			return (struct count){ now, system.procs };
		}
		last = now;
	}
	return (struct count){ 0 };
}

void count_memory_before_load(void)
{
	/* Init must take no page of its own during the load. */
	must(sys(mlockall, MCL_CURRENT), "lock init's pages");
	open_files();
	before = count_free();
}

void count_memory_after_load(void)
{
	after_load = count_free();
}

void record_memory(u32 index, u32 cpus)
{
	long margin = (slabs ? MARGIN : SLAB_MARGIN) + percpu_margin * cpus;

	margin += __builtin_labs(after_load.threads - before.threads) * THREAD_MARGIN;
	if (before.free && after_load.free && margin <= (long)plan.routes * MAX_MARGIN)
		record_metric(index, "memory", before.free - after_load.free, plan.routes);
}
