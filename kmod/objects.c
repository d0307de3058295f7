// SPDX-License-Identifier: GPL-2.0-or-later
/* Names objects of the kernel's heap, for the report of the cache lines that CPUs share. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "packet.h"

/* The host reads the offsets of their fields from here. */
asm(".pushsection .kbench.fields, \"\"\n"
#include "fields.inc"
    ".popsection");

static struct kbench_object objects[KBENCH_MAX_OBJECTS];

void kbench_forget_objects(void)
{
	if (objects[0].size)
		memset(objects, 0, sizeof(objects));
}

const struct kbench_object *kbench_objects(void)
{
	return objects;
}

void kbench_name_object(const void *address, unsigned int size, const char *name)
{
	struct kbench_object *object;

	for (object = objects; address && object != objects + ARRAY_SIZE(objects); object++) {
		if (object->address == (unsigned long)address)
			return;
		if (!object->size) {
			object->address = (unsigned long)address;
			object->size = size;
			snprintf(object->name, sizeof(object->name), "%s", name);
			return;
		}
	}
}

#define name(type, address) kbench_name_object(address, sizeof(struct type), "struct " #type)

static void name_neighbour(struct neighbour *neighbour, void *unused)
{
	name(neighbour, neighbour);
}

static void name_devices(void)
{
	struct net_device *device;

	for_each_netdev_rcu(&init_net, device) {
		struct in_device *ipv4 = __in_dev_get_rcu(device);

		name(net_device, device);
		name(in_device, ipv4);
		if (ipv4 && device == init_net.loopback_dev)
			neigh_for_each(ipv4->arp_parms->tbl, name_neighbour, NULL);
#ifdef OFFERS_IPV6
		name(inet6_dev, __in6_dev_get(device));
		if (__in6_dev_get(device) && device == init_net.loopback_dev)
			neigh_for_each(__in6_dev_get(device)->nd_parms->tbl, name_neighbour, NULL);
#endif
	}
}

void kbench_name_router(const struct dst_entry *route)
{
	if (!objects[0].size) {
		name(net, &init_net);
		name(fib_table, main_fib_table());
#ifdef OFFERS_IPV6
		name(fib6_table, main_fib6_table());
#endif
		name_devices();
	}
	if (route && route->ops->family == AF_INET)
		name(rtable, route);
	else
		name(rt6_info, route);
}
