// SPDX-License-Identifier: GPL-2.0-or-later
/* IPv6 packets, from a driver's NAPI poll until the outgoing devices have freed them. */
#include "packet.h"

static void fill_frame(struct kbench_slot *slot, const struct kbench_key *key, const void *to)
{
	kbench_fill_packet6(slot, key, to);
	kbench_frame_polled_packet(slot);
}

const struct kbench_operations ipv6_gro_receive_operations = POLLING_OPERATIONS(fill_frame);
