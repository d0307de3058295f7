/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A lane holds one CPU's batch of packets, as they arrived and as they left. */
#ifndef KBENCH_LANE_H
#define KBENCH_LANE_H

#include <linux/tcp.h>

#include "packet.h"

/* UDP's ports lie where TCP's do, and the type of an ICMP message comes first. */
struct frame {
	struct ethhdr ethernet;
	union {
		struct {
			struct iphdr ip;
			struct tcphdr transport;
		} v4;
		struct {
			struct ipv6hdr ip;
			struct tcphdr transport;
		} v6;
	};
} __packed __aligned(2);

/* With a segment size, it stands for several TCP segments, which the device would cut apart. */
struct departure {
	struct frame frame;
	u16 segment_size;
	unsigned int size;
	struct net_device *device;
};

struct trip {
	struct frame frame;
	unsigned int size;
	unsigned int copies;	/* how often it left */
	const struct departure *departure;
};

struct lane {
	int cpu;		/* whose departures are noted, or -1 */
	unsigned int traffic;
	unsigned int sent, left, checked;
	struct trip trips[KBENCH_MAX_BATCH];
	struct departure departures[KBENCH_MAX_BATCH + 1];
	struct kbench_transmission transmissions[KBENCH_MAX_BATCH];
};

/* departures.c. Fills the lane's transmissions. */
void kbench_check_lane(struct lane *lane);

#endif
