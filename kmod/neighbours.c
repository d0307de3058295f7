// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The neighbour tables hash a random key and a device's address in memory, so which
 * gateways share a bucket differs between builds. This tries keys until none do.
 * A poor hash function still shows, since no key helps it.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/neighbour.h>

#include "compat.h"

#ifdef NEIGH_KEY_IS_ONE_WORD
/* Before 3.3. A route then holds its neighbour, and no packet looks one up. */
void kbench_spread_neighbours(void)
{
}
#else

#define DRAWS 64

/* Returns how many entries came into a bucket that had one. Readers may miss, as in a resize. */
static unsigned int rehash(struct neigh_table *table, struct neigh_hash_table *hash)
{
	neigh_bucket all = NEIGH_BUCKET_EMPTY, *buckets = neigh_buckets(hash);
	unsigned int i, shared = 0;
	struct neighbour *entry;

	for (i = 0; i < 1U << hash->hash_shift; i++)
		while ((entry = neigh_bucket_pop(&buckets[i])))
			neigh_bucket_push(&all, entry);
	while ((entry = neigh_bucket_pop(&all))) {
		i = table->hash(entry->primary_key, entry->dev, hash->hash_rnd);
		i >>= 32 - hash->hash_shift;
		shared += !neigh_bucket_empty(&buckets[i]);
		neigh_bucket_push(&buckets[i], entry);
	}
	return shared;
}

static void spread(struct neigh_table *table)
{
	unsigned int draw, i, shared, fewest;
	struct neigh_hash_table *hash;
	typeof(hash->hash_rnd) best;
	u64 state = 1;

	neigh_table_lock(table);
	hash = rcu_dereference_protected(table->nht, true);
	fewest = rehash(table, hash);
	memcpy(best, hash->hash_rnd, sizeof(best));
	for (draw = 0; draw < DRAWS && fewest; draw++) {
		for (i = 0; i < ARRAY_SIZE(best); i++) {
			state = state * 6364136223846793005ULL + 1;
			hash->hash_rnd[i] = (state >> 32) | 1;
		}
		shared = rehash(table, hash);
		if (shared < fewest) {
			fewest = shared;
			memcpy(best, hash->hash_rnd, sizeof(best));
		}
	}
	memcpy(hash->hash_rnd, best, sizeof(best));
	rehash(table, hash);
	neigh_table_unlock(table);
}

/* Through the loopback device, since not every kernel exports both tables. */
void kbench_spread_neighbours(void)
{
	struct net_device *loopback = init_net.loopback_dev;

	rtnl_lock();
	if (__in_dev_get_rtnl(loopback))
		spread(__in_dev_get_rtnl(loopback)->arp_parms->tbl);
#ifdef OFFERS_IPV6
	if (__in6_dev_get(loopback))
		spread(__in6_dev_get(loopback)->nd_parms->tbl);
#endif
	rtnl_unlock();
}
#endif
