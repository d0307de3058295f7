/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packets that arrive, and the devices by which they leave. */
#ifndef KBENCH_PACKET_H
#define KBENCH_PACKET_H

#include "probe.h"

/* packet.c. A probe holds the device from its begin to its end. */
int kbench_hold_ingress(const struct kbench_key *key, unsigned int count);
void kbench_put_ingress(void);
struct sk_buff *kbench_allocate_packet(void);
#define KBENCH_SEGMENT_SIZE 1400
/* Each gives the slot a packet of the key's traffic, as its flow.own. Its data is the IP header. */
void kbench_fill_packet4(struct kbench_slot *slot, const struct kbench_key *key, const void *to);
void kbench_fill_packet6(struct kbench_slot *slot, const struct kbench_key *key, const void *to);
void kbench_free_packet(struct kbench_slot *slot);

/*
 * capture.c. From begin to end, `transmit` gets all that leaves by a dummy device, and RTNL is
 * held, so that no device comes, goes or is brought up. Returns the dummy device with that index.
 */
typedef netdev_tx_t kbench_transmit_t(struct sk_buff *packet, struct net_device *device);
struct net_device *kbench_begin_capture(u32 ifindex, kbench_transmit_t *transmit);
void kbench_end_capture(void);

/* forward.c: the operations of a probe that forwards packets. */
int kbench_begin_forwarding(const struct kbench_key *key, unsigned int count);
void kbench_frame_packet(struct kbench_slot *slot);
/* Until the check, the frames that this CPU transmits are the batch's. */
void kbench_watch_departures(void);
u64 time_forwarding(struct kbench_slot *slots, unsigned int count);
int kbench_check_transmission(struct kbench_slot *slot, void *gateway);
const struct kbench_transmission *kbench_transmissions(void);
void kbench_end_forwarding(void);

#define FORWARDING_OPERATIONS(fill_frame) {	\
	.begin = kbench_begin_forwarding,	\
	.fill = fill_frame,			\
	.time_in = time_forwarding,		\
	.check = kbench_check_transmission,	\
	.transmissions = kbench_transmissions,	\
	.end = kbench_end_forwarding,		\
}

/* poll.c: the same for packets that a NAPI poll delivers. */
int kbench_begin_polling(const struct kbench_key *key, unsigned int count);
void kbench_frame_polled_packet(struct kbench_slot *slot);
u64 time_polling(unsigned int count);
void kbench_end_polling(void);

#define POLLING_OPERATIONS(fill_frame) {	\
	.begin = kbench_begin_polling,		\
	.fill = fill_frame,			\
	.time = time_polling,			\
	.check = kbench_check_transmission,	\
	.transmissions = kbench_transmissions,	\
	.end = kbench_end_polling,		\
	.polls = true,				\
}

#endif
