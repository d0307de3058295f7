/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every difference between the kernels from 2.6.38 on. Each is told by a compile
 * test (features.c) or by a macro of the tree, never by the version, which is
 * wrong in the middle of history. Versions in the comments only say where to look.
 */
#ifndef KBENCH_COMPAT_H
#define KBENCH_COMPAT_H

#include <linux/interrupt.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/neighbour.h>
#include <net/route.h>

#include "features.inc"
#include "kbench.h"

#pragma GCC diagnostic error "-Wincompatible-pointer-types"

#if defined(CONFIG_IPV6) || defined(CONFIG_IPV6_MODULE)
#define OFFERS_IPV6
#endif

/* Flows. During 2.6.39 the functions left struct flowi one at a time. */

#if defined(ROUTE_OUTPUT_TAKES_FLOWI) || defined(ROUTE6_OUTPUT_TAKES_FLOWI)
static inline void fill_flowi(struct flowi *flow, const struct kbench_key *key)
{
#ifdef FLOWI_HAS_BARE_NAMES
	flow->oif = key->oif;
	flow->iif = key->iif;
	flow->mark = key->mark;
#else
	flow->flowi_oif = key->oif;
	flow->flowi_iif = key->iif;
	flow->flowi_mark = key->mark;
#endif
}
#endif

#ifdef ROUTE_OUTPUT_TAKES_FLOWI
static inline void fill_flowi_v4(struct flowi *flow, const struct kbench_key *key, __be32 to)
{
	fill_flowi(flow, key);
	flow->fl4_tos = key->tos;
	flow->fl4_src = key->source.v4;
	flow->fl4_dst = to;
}
#endif

#ifdef FIB_LOOKUP_TAKES_FLOWI
#define fib_flow flowi
#define fill_fib_flow fill_flowi_v4
#else
#define fib_flow flowi4
static inline void fill_fib_flow(struct flowi4 *flow, const struct kbench_key *key, __be32 to)
{
	flow->flowi4_oif = key->oif;
	flow->flowi4_iif = key->iif;
	flow->flowi4_mark = key->mark;
#ifdef flowi4_dscp /* 6.18 */
	flow->flowi4_dscp = inet_dsfield_to_dscp(key->tos);
#else
	flow->flowi4_tos = key->tos;
#endif
	flow->saddr = key->source.v4;
	flow->daddr = to;
}
#endif

#ifdef ROUTE_OUTPUT_TAKES_FLOWI
#define route_flow flowi
#define fill_route_flow fill_flowi_v4
#else
#define route_flow flowi4
#define fill_route_flow fill_fib_flow
#endif

#ifdef ROUTE6_OUTPUT_TAKES_FLOWI
#define route6_flow flowi
static inline void fill_route6_flow(struct flowi *flow, const struct kbench_key *key,
				    const struct in6_addr *to)
{
	fill_flowi(flow, key);
#ifdef FLOWI_HAS_BARE_NAMES
	flow->proto = IPPROTO_TCP;
#else
	flow->flowi_proto = IPPROTO_TCP;
#endif
	flow->fl6_flowlabel = htonl(key->label);
	flow->fl6_src = key->source.v6;
	flow->fl6_dst = *to;
}
#else
#define route6_flow flowi6
static inline void fill_route6_flow(struct flowi6 *flow, const struct kbench_key *key,
				    const struct in6_addr *to)
{
	flow->flowi6_oif = key->oif;
	flow->flowi6_iif = key->iif;
	flow->flowi6_mark = key->mark;
	flow->flowi6_proto = IPPROTO_TCP;
	flow->flowlabel = htonl(key->label);
	flow->saddr = key->source.v6;
	flow->daddr = *to;
}
#endif

/* The timed calls. As macros, they can break only the probes that use them. */

#ifdef FIB_LOOKUP_LACKS_FLAGS /* before 4.2 */
#define compat_fib_lookup(flow, result) fib_lookup(&init_net, flow, result)
#else
#define compat_fib_lookup(flow, result) fib_lookup(&init_net, flow, result, 0)
#endif

#ifdef FIB_TABLE_LOOKUP_TAKES_NET /* during 7.4, from c436a624f89e until a25a51258acf */
#define compat_fib_table_lookup(table, flow, result) \
	fib_table_lookup(&init_net, table, flow, result, FIB_LOOKUP_NOREF)
#elif defined(FIB_LOOKUP_NOREF)
#define compat_fib_table_lookup(table, flow, result) \
	fib_table_lookup(table, flow, result, FIB_LOOKUP_NOREF)
#else /* side branches from before 2.6.37, where a module cannot drop the reference */
#define compat_fib_table_lookup fib_table_lookup
#endif

#ifdef ROUTE_OUTPUT_RETURNS_INT
static __always_inline struct rtable *compat_route_output(struct route_flow *flow)
{
	struct rtable *route;
	int error = ip_route_output_key(&init_net, &route, flow);

	return error ? ERR_PTR(error) : route;
}
#else
#define compat_route_output(flow) ip_route_output_key(&init_net, flow)
#endif

#ifdef ROUTE6_INPUT_LACKS_SKB /* before 4.17 */
#define compat_route6_input(packet, flow) skb_dst_set(packet, \
	ip6_route_input_lookup(&init_net, (packet)->dev, flow, RT6_LOOKUP_F_HAS_SADDR))
#elif !defined(RT6_LOOKUP_F_DST_NOREF) /* before 5.3 */
#define compat_route6_input(packet, flow) skb_dst_set(packet, \
	ip6_route_input_lookup(&init_net, (packet)->dev, flow, packet, RT6_LOOKUP_F_HAS_SADDR))
#else
#define compat_route6_input(packet, flow) skb_dst_set_noref(packet, \
	ip6_route_input_lookup(&init_net, (packet)->dev, flow, packet, \
			       RT6_LOOKUP_F_HAS_SADDR | RT6_LOOKUP_F_DST_NOREF))
#endif

#ifdef NAPI_ADD_TAKES_WEIGHT /* before 6.1 */
#define compat_napi_add(device, napi, poll) netif_napi_add(device, napi, poll, 64)
#else
#define compat_napi_add netif_napi_add
#endif

/* Their results. Both moved in 5.2. */

#ifdef FIB_RES_GW
#define fib_result_gateway(result) FIB_RES_GW(*(result))
#else
#define fib_result_gateway(result) (FIB_RES_NHC(*(result))->nhc_gw.ipv4)
#endif

#ifdef RTABLE_HAS_RT_GATEWAY
#define rtable_gateway(route) ((route)->rt_gateway)
#else
#define rtable_gateway(route) ((route)->rt_gw4)
#endif

/* The tables. */

/* fib_get_table() is not exported, and the hlist iterators changed in 3.9. Needs RCU. */
static inline struct fib_table *main_fib_table(void)
{
#ifdef CONFIG_IP_MULTIPLE_TABLES
	struct hlist_node *node;

	node = init_net.ipv4.fib_table_hash[RT_TABLE_MAIN % FIB_TABLE_HASHSZ].first;
	for (; node; node = node->next) {
		struct fib_table *table = hlist_entry(node, struct fib_table, tb_hlist);

		if (table->tb_id == RT_TABLE_MAIN)
			return table;
	}
	return NULL;
#else
	return fib_get_table(&init_net, RT_TABLE_MAIN);
#endif
}

/* NULL also after a boot with ipv6.disable=1. */
static inline struct fib6_table *main_fib6_table(void)
{
#ifdef OFFERS_IPV6
	return init_net.ipv6.fib6_main_tbl;
#else
	return NULL;
#endif
}

#ifdef FIB6_TABLE_HAS_RWLOCK /* before 4.15 */
#define lock_fib6_table(table) read_lock_bh(&(table)->tb6_lock)
#define unlock_fib6_table(table) read_unlock_bh(&(table)->tb6_lock)
#else
#define lock_fib6_table(table) spin_lock_bh(&(table)->tb6_lock)
#define unlock_fib6_table(table) spin_unlock_bh(&(table)->tb6_lock)
#endif

/*
 * Keeping interrupts out of a batch.
 *
 * The IPv6 table and the IPv4 route cache take _bh locks. Before 4.15, and
 * under lockdep, releasing one warns if the CPU's interrupt flag is clear; from
 * 4.12 that is a trap at every release, which would be timed. Those kernels
 * keep the flag set, and have the local APIC hold interrupts back instead.
 */
#if defined(CONFIG_X86_LOCAL_APIC) && \
	(!defined(lockdep_assert_irqs_enabled) || defined(CONFIG_TRACE_IRQFLAGS))
#include <xen/xen.h>

static inline unsigned long swap_task_priority(unsigned long priority)
{
	unsigned long old = 0;

	if (!xen_pv_domain())
		asm volatile("mov %%cr8, %0; mov %1, %%cr8"
			     : "=&r"(old) : "r"(priority) : "memory");
	return old;
}

#define hold_interrupts(state) ((state) = swap_task_priority(15))
#define release_interrupts(state) swap_task_priority(state)
#else
#define hold_interrupts(state) local_irq_save(state)
#define release_interrupts(state) local_irq_restore(state)
#endif

/* The neighbour table. Its buckets became hlists in 6.13. */

#ifdef NEIGH_HAS_HASH_BUCKETS
typedef struct neighbour __rcu *neigh_bucket;
#define NEIGH_BUCKET_EMPTY NULL
#define neigh_buckets(hash) ((hash)->hash_buckets)
#define neigh_bucket_empty(bucket) (!*(bucket))

static inline struct neighbour *neigh_bucket_pop(neigh_bucket *bucket)
{
	struct neighbour *first = rcu_dereference_raw(*bucket);

	if (first)
		rcu_assign_pointer(*bucket, first->next);
	return first;
}

static inline void neigh_bucket_push(neigh_bucket *bucket, struct neighbour *entry)
{
	rcu_assign_pointer(entry->next, *bucket);
	rcu_assign_pointer(*bucket, entry);
}
#else
typedef struct hlist_head neigh_bucket;
#define NEIGH_BUCKET_EMPTY HLIST_HEAD_INIT
#define neigh_buckets(hash) ((hash)->hash_heads)
#define neigh_bucket_empty hlist_empty
#define neigh_bucket_push(bucket, entry) hlist_add_head_rcu(&(entry)->hash, bucket)

static inline struct neighbour *neigh_bucket_pop(neigh_bucket *bucket)
{
	struct neighbour *first = hlist_entry_safe(bucket->first, struct neighbour, hash);

	if (first)
		hlist_del_rcu(&first->hash);
	return first;
}
#endif

#ifdef NEIGH_TABLE_HAS_RWLOCK
#define neigh_table_lock(table) write_lock_bh(&(table)->lock)
#define neigh_table_unlock(table) write_unlock_bh(&(table)->lock)
#else
#define neigh_table_lock(table) spin_lock_bh(&(table)->lock)
#define neigh_table_unlock(table) spin_unlock_bh(&(table)->lock)
#endif

#endif
