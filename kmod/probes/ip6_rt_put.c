// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes and releases the route for an IPv6 packet that this host sends. */
#include "probe.h"

#ifdef OFFERS_IPV6

static int find_table(const struct kbench_key *key, unsigned int count)
{
	return main_fib6_table() ? 0 : -EOPNOTSUPP;
}

static void fill_route6(struct kbench_slot *slot, const struct kbench_key *key, const void *to)
{
	fill_route6_flow(&slot->flow.route6, key, to);
}

static __always_inline void take_and_release(struct kbench_slot *slot)
{
	struct dst_entry *route = ip6_route_output(&init_net, NULL, &slot->flow.route6);

	slot->error = route->error;
	slot->result.taken.route = route;
	slot->result.taken.gateway.v6 = ((struct rt6_info *)route)->rt6i_gateway;
	dst_release(route);
}

static u64 time_route6_in(struct kbench_slot *slots, unsigned int count)
{
	return kbench_time_shared(slots, count, take_and_release);
}

static int check_route6(struct kbench_slot *slot, void *gateway)
{
	if (!slot->error && gateway) {
		*(struct in6_addr *)gateway = slot->result.taken.gateway.v6;
		kbench_name_router(slot->result.taken.route);
	}
	return slot->error;
}

const struct kbench_operations ip6_rt_put_operations = {
	.begin = find_table,
	.fill = fill_route6,
	.time_in = time_route6_in,
	.check = check_route6,
};
#else
const struct kbench_operations ip6_rt_put_operations = {};
#endif
