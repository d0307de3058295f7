// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts how the packets for each next hop left. workloads/probes/transmitted.py checks them. */
#include "guest.h"

#define MAX_TALLIES 16384

struct tally {
	struct kbench_transmission transmission;
	u32 count, first;
	struct tally *next;	/* of the same next hop */
};

static bool are_alike(const struct kbench_transmission *one,
		      const struct kbench_transmission *other)
{
	const u64 *left = (const u64 *)one, *right = (const u64 *)other;

	_Static_assert(sizeof(*one) == 3 * sizeof(u64), "a transmission is three words");
	return left[2] == right[2] && left[0] == right[0] && left[1] == right[1];
}

static void record_tally(u32 index, u32 next_hop, const struct tally *tally)
{
	const struct kbench_transmission *transmission = &tally->transmission;
	u64 mac = 0;

	for (u32 i = 0; i < sizeof(transmission->mac); i++)
		mac = mac << 8 | transmission->mac[i];
	record("left %u %u %u %u %llu %u %u %s", index, next_hop, tally->count, tally->first, mac,
	       transmission->ttl, transmission->form, transmission->device);
}

void report_transmissions(u32 index, const struct kbench_transmission *transmissions,
			  const u8 *expected, u32 count)
{
	static struct tally tallies[MAX_TALLIES];
	struct tally *lists[256] = { 0 }, *tally;
	u32 used = 0;

	for (u32 i = 0; i < count; i++) {
		tally = lists[expected[i]];
		while (tally && !are_alike(&tally->transmission, &transmissions[i]))
			tally = tally->next;
		if (tally) {
			tally->count++;
		} else if (used < MAX_TALLIES) { /* more than any sound router needs */
			tallies[used] =
				(struct tally){ transmissions[i], 1, i, lists[expected[i]] };
			lists[expected[i]] = &tallies[used++];
		}
	}
	for (u32 next_hop = 0; next_hop < ARRAY_SIZE(lists); next_hop++)
		for (tally = lists[next_hop]; tally; tally = tally->next)
			record_tally(index, next_hop, tally);
}
