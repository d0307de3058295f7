// SPDX-License-Identifier: GPL-2.0-or-later
/* Hands frames to the kernel as a driver does, and notes how they leave. */
#include <linux/etherdevice.h>
#include <linux/vmalloc.h>

#include "lane.h"

#define BALLAST 512

static struct lane *lanes[KBENCH_MAX_CPUS];
static unsigned int lane_count;
static struct sk_buff_head ballast;

/* With several lanes, each thread is bound to the CPU with its lane's number. */
static __always_inline struct lane *own_lane(void)
{
	unsigned int cpu = raw_smp_processor_id();

	return lanes[cpu < lane_count ? cpu : 0];
}

/* This runs inside the timed window, so it leaves all that it can to the check. */
static netdev_tx_t time_transmission(struct sk_buff *packet, struct net_device *device)
{
	struct lane *lane = own_lane();

	if (lane->cpu == smp_processor_id() && lane->left < ARRAY_SIZE(lane->departures)) {
		struct departure *departure = &lane->departures[lane->left++];

		/* A shorter frame is still followed by its buffer's shared info. */
		departure->frame = *(const struct frame *)packet->data;
		departure->size = packet->len;
		departure->segment_size = skb_shinfo(packet)->gso_size;
		departure->device = device;
	}
	consume_skb(packet);
	return NETDEV_TX_OK;
}

static void free_lanes(void)
{
	while (lane_count)
		vfree(lanes[--lane_count]);
}

static bool make_lanes(const struct kbench_key *key)
{
	for (; lane_count < (key->cpus ?: 1); lane_count++) {
		struct lane *lane = vmalloc(sizeof(*lane));

		if (!lane)
			return false;
		lane->cpu = -1;
		lane->traffic = key->traffic;
		lane->sent = lane->left = lane->checked = 0;
		lanes[lane_count] = lane;
	}
	return true;
}

/*
 * Takes the free objects of slabs that are nearly full. A batch that lies in several of those is
 * freed by the allocator's slow path, and chance would decide whether that happens.
 */
static void take_ballast(void)
{
	__skb_queue_head_init(&ballast);
	while (skb_queue_len(&ballast) < BALLAST)
		__skb_queue_tail(&ballast, kbench_allocate_packet());
}

int kbench_begin_forwarding(const struct kbench_key *key, unsigned int count)
{
	struct net_device *ingress = ERR_PTR(-ENOMEM);

	if (make_lanes(key))
		ingress = kbench_begin_capture(key->ingress, time_transmission);
	if (IS_ERR(ingress)) {
		free_lanes();
		return PTR_ERR(ingress);
	}

	/* This cannot fail, since the capture has found the device and keeps it there. */
	kbench_hold_ingress(key, count);
	take_ballast();
	return 0;
}

void kbench_end_forwarding(void)
{
	kbench_put_ingress();
	kbench_end_capture();
	__skb_queue_purge(&ballast);
	free_lanes();
}

/* The driver's part of the receipt, which is not timed. */
void kbench_frame_packet(struct kbench_slot *slot)
{
	struct sk_buff *packet = slot->flow.own;
	struct ethhdr *header = (struct ethhdr *)skb_push(packet, ETH_HLEN);
	struct lane *lane = own_lane();
	struct trip *trip = &lane->trips[lane->sent++];

	memcpy(header->h_dest, packet->dev->dev_addr, ETH_ALEN);
	memcpy(header->h_source, "\x02\0\0\0\x03\0", ETH_ALEN);
	header->h_proto = packet->protocol;

	trip->frame = *(const struct frame *)header;
	trip->size = packet->len;
	packet->protocol = eth_type_trans(packet, packet->dev);
}

void kbench_watch_departures(void)
{
	own_lane()->cpu = smp_processor_id();
}

static __always_inline void receive(struct kbench_slot *slot)
{
	netif_receive_skb(slot->flow.own);
}

u64 time_forwarding(struct kbench_slot *slots, unsigned int count)
{
	kbench_watch_departures();
	/* The path is so long that its conflicts in the instruction cache depend on the layout. */
	kbench_mark(MARK_LONG);
	return kbench_time_shared(slots, count, receive);
}

/* A packet has lost its route when it leaves, so this asks for it again. IPv6 has one for each CPU. */
static void name_route(const struct frame *frame)
{
	struct sk_buff *packet;
	struct kbench_slot slot;
	struct kbench_key key = { .sender.v4 = frame->v4.ip.saddr };
	__be32 to = frame->v4.ip.daddr;

	local_bh_disable();
	kbench_fill_packet4(&slot, &key, &to);
	packet = slot.flow.own;
	if (frame->ethernet.h_proto == htons(ETH_P_IP))
		ip_route_input(packet, to, key.sender.v4, 0, packet->dev);
	kbench_name_router(skb_dst(packet));
	kbench_free_packet(&slot);
	local_bh_enable();
}

int kbench_check_transmission(struct kbench_slot *slot, void *gateway)
{
	struct lane *lane = own_lane();
	const struct kbench_transmission *transmission = &lane->transmissions[lane->checked];

	if (!lane->checked) {
		lane->cpu = -1;
		kbench_check_lane(lane);
		if (gateway && lane_count > 1)
			name_route(&lane->trips[0].frame);
	}
	if (++lane->checked == lane->sent)
		lane->sent = lane->left = lane->checked = 0;
	if (!*transmission->device)
		return -ENETUNREACH;
	return transmission->form == KBENCH_INTACT ? 0 : -EBADMSG;
}

const struct kbench_transmission *kbench_transmissions(void)
{
	return own_lane()->transmissions;
}
