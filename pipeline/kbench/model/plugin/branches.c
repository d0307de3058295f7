// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Branch prediction. Directions follow TAGE: a counter for each branch, overruled by tagged
 * counters for ever longer global histories. An indirect branch goes to its last target under the
 * same history, and a return to the top of a stack of addresses.
 *
 * A branch is known by its rank in order of first execution, so moving code changes nothing. The
 * tables are far larger than a CPU's, whose tags keep two hot branches from sharing an entry.
 */
#include <string.h>

#include "model.h"

#define BRANCHES	(1u << 14)
#define HISTORIES	4	/* of 8, 16, 32 and 64 branches */
#define PATTERN_BITS	18
#define TARGET_BITS	18
#define RETURNS		32

static struct map ranks;

/* Counters run from -4 to 3; 0 and above say "taken". */
struct pattern {
	uint16_t tag;
	int8_t counter;
};

static struct {
	int8_t bias[BRANCHES];
	struct pattern patterns[HISTORIES][1u << PATTERN_BITS];
	uint64_t targets[1u << TARGET_BITS];
	uint64_t returns[RETURNS];
	unsigned int depth;
	uint64_t history;
} state;

void branches_reset(void)
{
	memset(&state, 0, sizeof(state));
	map_clear(&ranks);
}

static uint32_t rank_of(struct branch *branch)
{
	if (!branch->rank) {
		/* QEMU may have translated the same branch as part of several blocks. */
		uint64_t *rank = map_at(&ranks, branch->next);

		if (!*rank)
			*rank = ranks.used;
		branch->rank = *rank;
	}
	return branch->rank;
}

static uint64_t hash(uint32_t rank, int history_bits)
{
	uint64_t key = (state.history & ~0ull >> (64 - history_bits)) * 0x9e3779b97f4a7c15ull;

	key = (key ^ key >> 32) + rank;
	key *= 0x9e3779b97f4a7c15ull;
	return (key ^ key >> 32) * 0x9e3779b97f4a7c15ull;
}

static void train(int8_t *counter, bool up)
{
	if (up ? *counter < 3 : *counter > -4)
		*counter += up ? 1 : -1;
}

/* The slot of a branch under its nth history, and the tag that it has there, which is never 0. */
static struct pattern *pattern_of(uint32_t rank, int n, uint16_t *tag)
{
	uint64_t key = hash(rank, 8 << n);

	*tag = key >> 30 | 1;
	return &state.patterns[n][key >> (64 - PATTERN_BITS)];
}

/* The longest history whose counter is not weak decides. A miss starts a still longer one. */
static bool predict_direction(uint32_t rank, bool taken)
{
	int8_t *longest = &state.bias[rank % BRANCHES], *sure = longest;
	struct pattern *pattern;
	int longer = 0;
	uint16_t tag;
	bool right;

	for (int n = 0; n < HISTORIES; n++) {
		pattern = pattern_of(rank, n, &tag);
		if (pattern->tag != tag)
			continue;
		longest = &pattern->counter;
		longer = n + 1;
		if (*longest != 0 && *longest != -1)
			sure = longest;
	}
	right = (*sure >= 0) == taken;
	if (!right && (*longest >= 0) != taken && longer < HISTORIES) {
		pattern = pattern_of(rank, longer, &tag);
		*pattern = (struct pattern){ tag, taken ? 0 : -1 };
	}
	if (sure != longest)
		train(sure, taken);
	train(longest, taken);
	state.history = state.history << 1 | taken;
	return right;
}

static bool predict_target(uint32_t rank, uint64_t target)
{
	uint64_t *last = &state.targets[hash(rank, 4) >> (64 - TARGET_BITS)];
	bool right = *last == target;

	*last = target;
	return right;
}

void branches_resolve(struct branch *branch, uint64_t target)
{
	enum kind kind = branch->kind;
	bool taken = true, right = true;

	switch (kind) {
	case CONDITIONAL:
		taken = target != branch->next;
		right = predict_direction(rank_of(branch), taken);
		break;
	case INDIRECT_JUMP:
	case INDIRECT_CALL:
		right = predict_target(rank_of(branch), target);
		break;
	case RETURN:
		right = state.returns[--state.depth % RETURNS] == target;
		break;
	case JUMP:
	case CALL:
		break;
	default:
		return;
	}
	if (kind == CALL || kind == INDIRECT_CALL)
		state.returns[state.depth++ % RETURNS] = branch->next;
	if (!right)
		core_mispredict();
	book(TAKEN_BRANCHES, taken);
	book(MISPREDICTS, !right);
}
