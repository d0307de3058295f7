// SPDX-License-Identifier: GPL-2.0-or-later
/* The types that objects.c names. This is never linked: fields.sh reads its debug information. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>

struct kbench_types {
	struct net net;
	struct net_device net_device;
	struct in_device in_device;
	struct inet6_dev inet6_dev;
	struct neighbour neighbour;
	struct fib_table fib_table;
	struct fib6_table fib6_table;
	struct rtable rtable;
	struct rt6_info rt6_info;
};

/* An external variable is in the debug information, and so is its type. */
struct kbench_types kbench_types;
