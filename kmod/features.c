// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compile tests, read by features.sh and never linked. A test that compiles
 * defines its name in features.inc.
 *
 * A wrong pointer type in a call is only a warning to most compilers, so
 * prototypes are compared exactly. The tests describe the old forms, which
 * can no longer change; compat.h takes today's form when none holds.
 */
#include <linux/fs.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/neighbour.h>
#include <net/route.h>

#define IS(function, type) __builtin_types_compatible_p(typeof(function), type)
#define HOLDS(condition) (void)sizeof(char[(condition) ? 1 : -1])

void tests(struct flowi *flow, struct rtable *route, struct fib6_table *table,
	   struct neigh_table *neighbours)
{
#line 1 "FLOWI_HAS_BARE_NAMES"
	(void)flow->oif;

#line 1 "FIB_LOOKUP_TAKES_FLOWI"
	HOLDS(IS(fib_lookup, int (struct net *, struct flowi *, struct fib_result *)) ||
	      IS(fib_lookup, int (struct net *, const struct flowi *, struct fib_result *)));

#line 1 "FIB_LOOKUP_LACKS_FLAGS"
	(void)fib_lookup(NULL, NULL, NULL);

#line 1 "FIB_TABLE_LOOKUP_TAKES_NET"
	HOLDS(IS(fib_table_lookup, int (struct net *, struct fib_table *, const struct flowi4 *,
					struct fib_result *, int)));

#line 1 "ROUTE_OUTPUT_RETURNS_INT"
	HOLDS(IS(ip_route_output_key, int (struct net *, struct rtable **, struct flowi *)));

#line 1 "ROUTE_OUTPUT_TAKES_FLOWI"
	HOLDS(IS(ip_route_output_key, int (struct net *, struct rtable **, struct flowi *)) ||
	      IS(ip_route_output_key, struct rtable *(struct net *, struct flowi *)));

#line 1 "RTABLE_HAS_RT_GATEWAY"
	(void)route->rt_gateway;

#line 1 "ROUTE6_OUTPUT_TAKES_FLOWI"
	HOLDS(IS(ip6_route_output,
		 struct dst_entry *(struct net *, struct sock *, struct flowi *)));

#line 1 "ROUTE6_INPUT_LACKS_SKB"
	HOLDS(IS(ip6_route_input_lookup,
		 struct dst_entry *(struct net *, struct net_device *, struct flowi6 *, int)));

#line 1 "FIB6_TABLE_HAS_RWLOCK"
	HOLDS(IS(table->tb6_lock, rwlock_t));

#line 1 "NEIGH_KEY_IS_ONE_WORD"
	HOLDS(IS(neighbours->nht->hash_rnd, __u32));

#line 1 "NEIGH_HAS_HASH_BUCKETS"
	(void)neighbours->nht->hash_buckets;

#line 1 "NEIGH_TABLE_HAS_RWLOCK"
	HOLDS(IS(neighbours->lock, rwlock_t));

#line 1 "NAPI_ADD_TAKES_WEIGHT"
	netif_napi_add(NULL, NULL, NULL, 0);

#line 1 "KERNEL_WRITE_TAKES_POINTER"
	HOLDS(IS(kernel_write, ssize_t (struct file *, const void *, size_t, loff_t *)));

#line 1 "NEVER_HOLDS"
	HOLDS(0);
}
