// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * For `kbench profile`: the events of each instruction, by the calls that led to it.
 *
 * A scenario's figure is the mean of the middle fifth of its batches, so only those count here.
 * Which they are is known at the end. Until then events are kept in bins, by their batch's time.
 */
#include <stdlib.h>
#include <string.h>

#include "model.h"

#define BIN_BITS	9	/* a bin is at most 0.4% wide */
#define DEEPEST		128
#define LIGHT		20000	/* a frame with less than this part of all instructions */

struct frame {
	struct frame *caller, *older;
	uint64_t return_address;
	unsigned int id, depth;
	uint64_t instructions;	/* with those of its callees */
};

struct bin {
	struct bin *older;
	uint64_t floor, batches;
	unsigned int id;
	double weight;
};

/* What one site did in the batches of one bin. */
struct share {
	struct share *older;
	struct bin *bin;
	uint64_t events[];
};

/* One site, reached through one frame. Events are listed instruction by instruction. */
struct tally {
	struct tally *older, *next_in_batch;
	const struct code *code;
	struct frame *frame;
	struct share *shares;
	uint64_t *site_events;
	unsigned int id, site, length;
	bool in_batch;
	uint64_t events[];	/* of the current batch */
};

static struct frame root, *frame = &root, *frames;
static struct bin *bins;
static struct tally *tallies, *batch_tallies;
static struct map frame_map, bin_map, tally_map, share_map;
static struct map slots;	/* from the place of a return address to the frame that made the call */

/* The maps hold pointers. */
static uint64_t *entry(struct map *map, uint32_t high, uint32_t low)
{
	return map_at(map, (uint64_t)high << 32 | low);
}

static void enter(uint64_t return_address)
{
	/* The kernel and its modules lie within 4 GiB. */
	uint64_t *known = entry(&frame_map, frame->id, return_address);

	if (!*known) {
		struct frame *new = allocate(1, sizeof(*new));

		*new = (struct frame){ frame, frames, return_address, frame_map.used,
				       frame->depth + 1, 0 };
		frames = new;
		*known = (uintptr_t)new;
	}
	frame = (void *)*known;
}

/* A return is matched with its call by the place in the stack, which also follows a task switch. */
void profile_branch(const struct branch *branch, uint64_t slot)
{
	if (branch->kind == RETURN) {
		frame = (struct frame *)*map_at(&slots, slot) ?: &root;
	} else if (branch->kind == CALL || branch->kind == INDIRECT_CALL) {
		*map_at(&slots, slot) = (uintptr_t)frame;
		if (frame->depth < DEEPEST)
			enter(branch->next);
	}
}

static struct tally *tally_of(struct frame *in, uint32_t site, const struct code *code,
			      unsigned int length, uint64_t *site_events)
{
	uint64_t *known = entry(&tally_map, in->id, site);
	struct tally *tally = (void *)*known;

	if (!tally) {
		tally = allocate(1, sizeof(*tally) + sizeof(uint64_t) * length * EVENTS);
		*tally = (struct tally){ .older = tallies, .code = code, .frame = in,
					 .site_events = site_events, .id = tally_map.used,
					 .site = site, .length = length };
		tallies = tally;
		*known = (uintptr_t)tally;
	}
	return tally;
}

uint64_t *profile_site(uint32_t site, const struct code *code, unsigned int length,
		       uint64_t *site_events)
{
	struct tally *tally = tally_of(frame, site, code, length, site_events);

	frame->instructions += length;
	if (!tally->in_batch) {
		tally->in_batch = true;
		tally->next_in_batch = batch_tallies;
		batch_tallies = tally;
	}
	return tally->events;
}

static struct bin *bin_of(uint64_t time)
{
	int dropped = 64 - __builtin_clzll(time | 1) - BIN_BITS;
	uint64_t floor = dropped > 0 ? time >> dropped << dropped : time;
	uint64_t *known = map_at(&bin_map, floor);

	if (!*known) {
		struct bin *new = allocate(1, sizeof(*new));

		*new = (struct bin){ .older = bins, .floor = floor, .id = bin_map.used };
		bins = new;
		*known = (uintptr_t)new;
	}
	return (void *)*known;
}

static void keep(struct tally *tally, struct bin *bin)
{
	uint64_t *known = entry(&share_map, tally->id, bin->id);
	struct share *share = (void *)*known;

	if (!share) {
		share = allocate(1, sizeof(*share) + sizeof(uint64_t) * tally->length * EVENTS);
		*share = (struct share){ tally->shares, bin };
		tally->shares = share;
		*known = (uintptr_t)share;
	}
	for (unsigned int i = 0; i < tally->length * EVENTS; i += EVENTS) {
		for (int event = 0; event < EVENTS; event++) {
			share->events[i + event] += tally->events[i + event];
			tally->site_events[event] += tally->events[i + event];
		}
	}
}

void profile_end_batch(uint64_t time, bool timed)
{
	struct bin *bin = timed ? bin_of(time) : NULL;

	if (bin)
		bin->batches++;
	for (struct tally *tally = batch_tallies; tally; tally = tally->next_in_batch) {
		if (bin)
			keep(tally, bin);
		memset(tally->events, 0, sizeof(uint64_t) * tally->length * EVENTS);
		tally->in_batch = false;
	}
	batch_tallies = NULL;
	frame = &root;
}

/* A bin at an end of the middle fifth counts in part. */
static void weigh_bins(unsigned int batch)
{
	uint64_t count = 0, cut;

	for (const struct bin *bin = bins; bin; bin = bin->older)
		count += bin->batches;
	cut = middle_cut(count);
	for (struct bin *bin = bins; bin; bin = bin->older) {
		uint64_t below = 0, first, end;

		for (const struct bin *other = bins; other; other = other->older)
			below += other->floor < bin->floor ? other->batches : 0;
		first = later(below, cut);
		end = below + bin->batches < count - cut ? below + bin->batches : count - cut;
		if (first < end)
			bin->weight = (double)(end - first) / bin->batches / (count - 2 * cut) / batch;
	}
}

static void report_tally(const struct tally *tally)
{
	for (unsigned int i = 0; i < tally->length; i++) {
		double events[EVENTS] = { 0 };

		for (const struct share *share = tally->shares; share; share = share->older)
			for (int event = 0; event < EVENTS; event++)
				events[event] += share->bin->weight * share->events[i * EVENTS + event];
		if (events[INSTRUCTIONS])
			report_instruction(tally->frame->id, &tally->code[i], events);
	}
}

static bool is_light(const struct frame *each)
{
	return each->instructions < root.instructions / LIGHT;
}

/* Interrupts come in any frame, so there are many light ones. Their code goes to the top frame. */
static void merge_light_frames(void)
{
	for (struct frame *each = frames; each; each = each->older)
		each->caller->instructions += each->instructions;
	for (struct tally *tally = tallies; tally; tally = tally->older) {
		struct tally *top;

		if (!is_light(tally->frame))
			continue;
		top = tally_of(&root, tally->site, tally->code, tally->length, tally->site_events);
		while (tally->shares) {
			struct share *share = tally->shares;

			tally->shares = share->older;
			share->older = top->shares;
			top->shares = share;
		}
	}
}

#define free_all(list)				\
	while (list) {				\
		void *first = list;		\
						\
		list = list->older;		\
		free(first);			\
	}

void profile_report(unsigned int batch)
{
	weigh_bins(batch);
	merge_light_frames();
	for (const struct frame *each = frames; each; each = each->older)
		if (!is_light(each))
			report_frame(each->id, each->caller->id, each->return_address);
	for (struct tally *tally = tallies; tally; tally = tally->older) {
		report_tally(tally);
		free_all(tally->shares);
	}
	free_all(tallies);
	free_all(frames);
	free_all(bins);
	map_clear(&frame_map);
	map_clear(&bin_map);
	map_clear(&tally_map);
	map_clear(&share_map);
	map_clear(&slots);
	root.instructions = 0;
	batch_tallies = NULL;
	frame = &root;
}
