// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the table, counts what arrived, and records its shape. */
#include "guest.h"

#define TRIE "/proc/net/fib_triestat"

static const char *const slabs[] = { "ip_fib_", "fib6_node", "ip6_dst_cache" };

/* Counts the prefixes of the VRF's table, which is listed by its id, or else of the main one. */
static u64 trie_prefixes(const char *statistics)
{
	const char *table = after(statistics, "\nId ") ?: after(statistics, "Main:");

	return number_at(after(table, "Prefixes:"));
}

static u64 slab_kb(void)
{
	return number_at(after(read_text("/proc/meminfo"), "\nSlab:"));
}

static void record_slabs(void)
{
	const char *text = read_text("/proc/slabinfo");

	for (u32 i = 0; i < ARRAY_SIZE(slabs); i++)
		record_lines("slab", text, slabs[i]);
}

/* Reads all of the trie, which leaves the CPU's caches the same whatever ran before. */
void walk_table(void)
{
	read_text(TRIE);
}

void load_table(void)
{
	u64 own_prefixes, slab_before, start, load_ns, present;
	struct kbench_info info = { 0 };
	struct refusals refusals;
	const char *trie;

	sleep_ms(SETTLE_MS);
	own_prefixes = trie_prefixes(read_text(TRIE));
	count_memory_before_load();
	slab_before = slab_kb();

	start = now_ns();
	refusals = load_routes();
	load_ns = now_ns() - start;
	sleep_ms(SETTLE_MS);

	count_memory_after_load();
	record("memory %llu %llu", slab_before, slab_kb());
	record_slabs();

	/* The trie counts its prefixes far faster than it dumps them. */
	trie = plan.family == 4 ? read_text(TRIE) : NULL;
	if (trie) {
		present = trie_prefixes(trie) - own_prefixes;
		record_lines("trie", trie, "");
	} else {
		present = count_dumped_routes();
	}
	record("table %llu %llu %u %u %u", present, load_ns, refusals.count, refusals.first,
	       refusals.error);

	must(sys(ioctl, module_fd, KBENCH_INFO, &info), "ask the module");
	record("text %llu", info.text);
	if (plan.family == 6) {
		record_lines("rt6", read_text("/proc/net/rt6_stats"), "");
		record("depth6 %llu %llu %llu", info.fib6_prefixes, info.fib6_depth_sum,
		       info.fib6_depth_max);
	}
}
