// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Caches and TLBs, all set-associative with LRU replacement.
 *
 * A page's frame is its rank in order of first touch. So which lines compete for a set depends on
 * what the lookups do, and not on where the linker and the page allocator put things.
 */
#include <string.h>

#include "model.h"

#define LINE_SHIFT 6
#define PAGE_SHIFT 12
#define PAGE_LINES (1u << (PAGE_SHIFT - LINE_SHIFT))
#define LONGEST_STRIDE 4
#define MOST_MISSES 4096
#define ARRIVAL_BITS 12

enum level { L1I, L1D, L2, L3, ITLB, DTLB, STLB, LEVELS };

/* Each set lists its keys, the latest first. No key is 0, since frames count from 1. */
static struct cache {
	const char *name;
	unsigned int sets, ways;
	uint32_t *keys;
} caches[LEVELS] = {
	[L1I] = { .name = "l1i" },
	[L1D] = { .name = "l1d" },
	[L2] = { .name = "l2" },
	[L3] = { .name = "l3" },
	[ITLB] = { .name = "itlb" },
	[DTLB] = { .name = "dtlb" },
	[STLB] = { .name = "stlb" },
};

static struct map frames;

/* A shortcut to `frames`. */
static struct recent {
	uint64_t page;
	uint32_t frame;
} recents[1024];

/* Most accesses hit the same line as the one before, and so change no cache. */
static struct stream {
	uint64_t line;
	uint32_t frame;
} code, data;

/* Cache lines and translations that have been asked for and have not arrived yet. */
static struct arrival {
	uint32_t key;
	uint64_t time, delay;
} line_arrivals[1u << ARRIVAL_BITS], page_arrivals[1u << ARRIVAL_BITS];

/* When each of the last misses ends. The next takes the place of the oldest. */
static uint64_t miss_ends[MOST_MISSES];
static unsigned int miss_limit, oldest_miss;

bool memory_limit_misses(unsigned int count)
{
	miss_limit = count;
	return count <= MOST_MISSES;
}

bool memory_configure(const char *level, unsigned int entries, unsigned int ways)
{
	for (struct cache *cache = caches; cache < caches + LEVELS; cache++) {
		if (strcmp(level, cache->name))
			continue;
		if (!ways || entries % ways || __builtin_popcount(entries / ways) != 1)
			return false;
		cache->sets = entries / ways;
		cache->ways = ways;
		cache->keys = allocate(entries, sizeof(*cache->keys));
		return true;
	}
	return false;
}

bool memory_configured(void)
{
	for (int level = 0; level < LEVELS; level++)
		if (!caches[level].keys)
			return false;
	return miss_limit;
}

static bool l1i_is_free;

void memory_waive_l1i_misses(void)
{
	l1i_is_free = true;
}

void memory_reset(void)
{
	l1i_is_free = false;
	for (struct cache *cache = caches; cache < caches + LEVELS; cache++)
		memset(cache->keys, 0, sizeof(*cache->keys) * cache->sets * cache->ways);
	map_clear(&frames);
	memset(recents, 0, sizeof(recents));
	code = data = (struct stream){ .line = UINT64_MAX };
}

static uint32_t *set_of(enum level level, uint32_t key)
{
	const struct cache *cache = &caches[level];

	return cache->keys + (size_t)(key & (cache->sets - 1)) * cache->ways;
}

static bool holds(enum level level, uint32_t key)
{
	const uint32_t *set = set_of(level, key);

	for (unsigned int way = 0; way < caches[level].ways; way++)
		if (set[way] == key)
			return true;
	return false;
}

/* Makes `key` the latest of its set. Returns whether it was there. */
static bool touch(enum level level, uint32_t key)
{
	uint32_t *set = set_of(level, key), moved = key;

	for (const uint32_t *end = set + caches[level].ways; set < end; set++) {
		uint32_t found = *set;

		*set = moved;
		if (found == key)
			return true;
		moved = found;
	}
	return false;
}

static uint32_t frame_of(uint64_t page)
{
	struct recent *recent = &recents[(page * 0x9e3779b97f4a7c15ull) >> 54];

	if (recent->page != page || !recent->frame) {
		uint64_t *frame = map_at(&frames, page);

		if (!*frame)
			*frame = frames.used;
		*recent = (struct recent){ page, *frame };
	}
	return recent->frame;
}

/* Moves the stream to `line`, and returns the delay of its translation. */
static uint64_t translate(struct stream *stream, enum level tlb, uint64_t line)
{
	bool same_page = line / PAGE_LINES == stream->line / PAGE_LINES;

	stream->line = line;
	if (same_page)
		return 0;
	stream->frame = frame_of(line / PAGE_LINES);
	if (touch(tlb, stream->frame))
		return 0;
	return count_event(TLB_MISSES) + (touch(STLB, stream->frame) ? 0 : count_event(PAGE_WALKS));
}

static uint32_t physical_line(const struct stream *stream)
{
	return stream->frame * PAGE_LINES + stream->line % PAGE_LINES;
}

/*
 * The prefetcher has a line on its way if it is the third at even steps, up or down, in its page.
 * Returns the line before it, or 0.
 */
static uint32_t prefetched_after(enum level first, uint32_t line)
{
	for (int stride = 1; stride <= LONGEST_STRIDE; stride++)
		for (int step = -stride; step <= stride; step += 2 * stride)
			if ((line + 2 * step) / PAGE_LINES == line / PAGE_LINES &&
			    holds(first, line + step) && holds(first, line + 2 * step))
				return line + step;
	return 0;
}

/* Returns the delay beyond the L2 cache's. If it is a prefetch's, that starts `after` a line. */
static uint64_t fill(enum level first, uint32_t line, uint32_t *after)
{
	bool in_l3;

	*after = 0;
	if (touch(L2, line))
		return 0;
	in_l3 = touch(L3, line);
	*after = prefetched_after(first, line);
	if (*after)
		return count_event(PREFETCHES);
	return count_event(L2_MISSES) + (in_l3 ? 0 : count_event(L3_MISSES));
}

/* No instruction starts while the CPU waits for code. */
void memory_fetch(uint64_t start, uint64_t end)
{
	for (uint64_t line = start >> LINE_SHIFT; line <= (end - 1) >> LINE_SHIFT; line++) {
		uint64_t delay;
		uint32_t after;

		if (line == code.line)
			continue;
		delay = translate(&code, ITLB, line);
		if (!touch(L1I, physical_line(&code))) {
			uint64_t price = count_event(L1I_MISSES);

			delay += (l1i_is_free ? 0 : price) + fill(L1I, physical_line(&code), &after);
		}
		ledger.events[STALLS] += delay;
		ledger.now += delay;
	}
}

static struct arrival *arrival_of(struct arrival *arrivals, uint32_t key)
{
	return &arrivals[key * 0x9e3779b9u >> (32 - ARRIVAL_BITS)];
}

static uint64_t send_for(struct arrival *arrivals, uint32_t key, uint64_t start, uint64_t delay)
{
	*arrival_of(arrivals, key) = (struct arrival){ key, start + delay, delay };
	return start + delay;
}

/* A later instruction may know its address sooner than the one that missed. */
static uint64_t await(struct arrival *arrivals, uint32_t key, uint64_t start)
{
	struct arrival *arrival = arrival_of(arrivals, key);

	if (arrival->key != key || arrival->time <= start)
		return start;
	if (arrival->time > start + arrival->delay)
		arrival->time = start + arrival->delay;
	return arrival->time;
}

uint64_t memory_access(uint64_t address, uint64_t start)
{
	bool same_line = address >> LINE_SHIFT == data.line;
	uint64_t delay = translate(&data, DTLB, address >> LINE_SHIFT);
	uint32_t line = physical_line(&data), after;

	start = delay ? send_for(page_arrivals, data.frame, start, delay) :
			await(page_arrivals, data.frame, start);
	if (same_line || touch(L1D, line))
		return await(line_arrivals, line, start);

	delay = count_event(L1D_MISSES) + fill(L1D, line, &after);
	if (after)
		delay += await(line_arrivals, after, start) - start;
	oldest_miss = (oldest_miss + 1) % miss_limit;
	start = later(start, miss_ends[oldest_miss]);
	return miss_ends[oldest_miss] = send_for(line_arrivals, line, start, delay);
}
