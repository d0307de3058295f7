/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A routing netlink socket. The host writes the messages. */
#ifndef NETLINK_H
#define NETLINK_H

#include "runtime.h"

#include <linux/rtnetlink.h>

#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define MSG_DONTWAIT 0x40

struct message {
	struct nlmsghdr header;
	u8 body[1008];
};

/* A new socket, apart from the one that the others here use. */
int netlink_socket(void);
/* The kernel has acted on every message by the time this returns. It answers only failures. */
void netlink_send(const void *messages, size_t size);
/* The next waiting reply, or NULL. */
const struct nlmsghdr *netlink_reply(void);
/* Sends one message, and returns 0 or a negative errno. */
long netlink_request(const struct message *message);

#endif
