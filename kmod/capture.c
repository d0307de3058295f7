// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for the dummy devices' driver, to see packets leave. These devices have no queue, so a
 * packet has left when its receipt returns.
 */
#include <net/rtnetlink.h>

#include "packet.h"

/* RTNL guards these. */
static const struct net_device_ops *dummy_operations;
static struct net_device_ops own_operations;

static bool is_kind(const struct net_device *device, const char *kind)
{
	return device->rtnl_link_ops && !strcmp(device->rtnl_link_ops->kind, kind);
}

/* Software devices pass packets on to each other. Only hardware and a tun device let them out. */
static bool leads_away(const struct net_device *device)
{
	return device->flags & IFF_UP && !(device->flags & IFF_LOOPBACK) &&
	       (!device->rtnl_link_ops || device->dev.parent || is_kind(device, "tun"));
}

/* On a machine with a real network, the packets would flood it. */
static int check_devices(const struct net_device *ingress)
{
	struct net_device *device;
	int error = 0;
	struct net *net;

	rcu_read_lock();
	for_each_net_rcu(net)
		for_each_netdev(net, device)
			if (leads_away(device))
				error = -EPERM;
	rcu_read_unlock();
	if (error)
		return error;
	return ingress && is_kind(ingress, "dummy") ? 0 : -ENODEV;
}

static void replace_operations(const struct net_device_ops *old, const struct net_device_ops *new)
{
	struct net_device *device;

	for_each_netdev(&init_net, device)
		if (device->netdev_ops == old)
			device->netdev_ops = new;
}

struct net_device *kbench_begin_capture(u32 ifindex, kbench_transmit_t *transmit)
{
	struct net_device *ingress;
	int error;

	rtnl_lock();
	ingress = __dev_get_by_index(&init_net, ifindex);
	error = check_devices(ingress);
	if (error) {
		rtnl_unlock();
		return ERR_PTR(error);
	}

	dummy_operations = ingress->netdev_ops;
	own_operations = *dummy_operations;
	own_operations.ndo_start_xmit = transmit;
	/* Another CPU may send as soon as it sees the pointer. */
	smp_wmb();
	replace_operations(dummy_operations, &own_operations);
	return ingress;
}

void kbench_end_capture(void)
{
	replace_operations(&own_operations, dummy_operations);
	synchronize_net();
	rtnl_unlock();
}
