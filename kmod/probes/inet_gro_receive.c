// SPDX-License-Identifier: GPL-2.0-or-later
/* IPv4 packets, from a driver's NAPI poll until the outgoing devices have freed them. */
#include "packet.h"

static void fill_frame(struct kbench_slot *slot, const struct kbench_key *key, const void *to)
{
	kbench_fill_packet4(slot, key, to);
	kbench_frame_polled_packet(slot);
}

const struct kbench_operations inet_gro_receive_operations = POLLING_OPERATIONS(fill_frame);
