// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes and releases two IPv4 routes to one address: that of a packet which arrives and is queued,
 * which all CPUs share, and that of a packet which this host sends.
 */
#include "packet.h"

static __always_inline void take_and_release(struct kbench_slot *slot)
{
	struct sk_buff *packet = slot->flow.own;
	const struct iphdr *header = ip_hdr(packet);
	struct route_flow flow = {};
	struct rtable *route;

	slot->error = ip_route_input(packet, header->daddr, header->saddr, 0, packet->dev);
	if (slot->error)
		return;
	slot->result.taken.route = skb_rtable(packet);
	slot->result.taken.gateway.v4 = rtable_gateway(skb_rtable(packet));
	skb_dst_drop(packet);

	fill_route_flow(&flow, &(struct kbench_key){}, header->daddr);
	route = compat_route_output(&flow);
	if (IS_ERR(route)) {
		slot->error = PTR_ERR(route);
		return;
	}
	if (slot->result.taken.gateway.v4 != rtable_gateway(route))
		slot->result.taken.gateway.v4 = 0;
	ip_rt_put(route);
}

static u64 time_routes_in(struct kbench_slot *slots, unsigned int count)
{
	return kbench_time_shared(slots, count, take_and_release);
}

static int check_routes(struct kbench_slot *slot, void *gateway)
{
	/* From 6.13 a failure is a reason to drop the packet, which is positive. */
	if (slot->error)
		return slot->error < 0 ? slot->error : -EINVAL;
	if (gateway) {
		*(__be32 *)gateway = slot->result.taken.gateway.v4;
		kbench_name_router(slot->result.taken.route);
	}
	return 0;
}

const struct kbench_operations ip_rt_put_operations = {
	.begin = kbench_hold_ingress,
	.fill = kbench_fill_packet4,
	.time_in = time_routes_in,
	.check = check_routes,
	.release = kbench_free_packet,
	.end = kbench_put_ingress,
};
