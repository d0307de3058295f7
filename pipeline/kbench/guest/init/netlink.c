// SPDX-License-Identifier: GPL-2.0-or-later
#include "netlink.h"

#include <asm/socket.h>

#define SOCK_RAW 3

static int fd = -1;

int netlink_socket(void)
{
	int room = 4 << 20; /* for a refusal of every route in a batch */
	int new = must(sys(socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), "open netlink");

	must(sys(setsockopt, new, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)), "size netlink");
	return new;
}

void netlink_send(const void *messages, size_t size)
{
	if (fd < 0)
		fd = netlink_socket();
	must(sys(sendto, fd, messages, size), "write to netlink");
}

const struct nlmsghdr *netlink_reply(void)
{
	static u32 buffer[8192];
	static long offset, size;
	const struct nlmsghdr *reply;

	if (offset >= size) {
		offset = 0;
		size = sys(recvfrom, fd, buffer, sizeof(buffer), MSG_DONTWAIT);
		if (size == -EAGAIN)
			return NULL;
		must(size, "read from netlink");
	}
	reply = (void *)buffer + offset;
	offset += NLMSG_ALIGN(reply->nlmsg_len);
	return reply;
}

long netlink_request(const struct message *message)
{
	const struct nlmsghdr *reply;

	netlink_send(message, message->header.nlmsg_len);
	reply = netlink_reply();
	return reply ? ((const struct nlmsgerr *)NLMSG_DATA(reply))->error : 0;
}
