// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a netlink dump or a listener's notifications, and sums it up as record.py does. */
#include "control.h"

/*
 * Old kernels send a page at a time, and so do all to a socket that has never been asked for more.
 * A dump that starts over for each piece then shows on a small table.
 */
#define PIECE 4096
#define ENTRY_ROOM 256
#define MULTIPLIER 0x9e3779b97f4a7c15ULL
#define NEW_NEXTHOP 104
#define NEXTHOP_GROUP 2 /* no route is told apart by the attribute with this number */

static int fd, listener;
static void *buffer;
static size_t room, used;

void prepare_dumps(u32 entries)
{
	fd = netlink_socket();
	room = (size_t)entries * ENTRY_ROOM + 16 * PIECE;
	buffer = allocate(room);
}

static void read_waiting(int socket)
{
	for (long size; used + PIECE <= room; used += size) {
		size = sys(recvfrom, socket, buffer + used, PIECE, MSG_DONTWAIT);
		if (size <= 0)
			break;
	}
}

void read_dump(const struct nlmsghdr *request)
{
	must(sys(sendto, fd, request, request->nlmsg_len), "ask for a dump");
	used = 0;
	read_waiting(fd);
}

void start_listening(void)
{
	struct sockaddr_nl address = {
		.nl_family = AF_NETLINK,
		.nl_groups = plan.family == 4 ? RTMGRP_IPV4_ROUTE : RTMGRP_IPV6_ROUTE,
	};

	listener = netlink_socket();
	must(sys(bind, listener, &address, sizeof(address)), "listen to netlink");
	used = 0;
}

void read_notifications(void)
{
	read_waiting(listener);
}

void stop_listening(void)
{
	struct nlmsghdr *end = buffer + used;

	sys(close, listener);
	*end = (struct nlmsghdr){ NLMSG_LENGTH(sizeof(int)), NLMSG_DONE };
	*(int *)NLMSG_DATA(end) = 0;
	used += end->nlmsg_len;
}

static u64 sum_up_entry(u64 value, const struct rtattr *attribute, int size, u32 attributes)
{
	for (; RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size)) {
		const u32 *words = RTA_DATA(attribute);
		u64 part = 0;

		if (attribute->rta_type >= 32 || !(attributes >> attribute->rta_type & 1))
			continue;
		for (u32 i = 0; i < RTA_PAYLOAD(attribute) / 4; i++) {
			/* Until 6d745cd0e972, the bytes after a member's weight hold garbage. */
			bool weight = attribute->rta_type == NEXTHOP_GROUP && i % 2;

			part = (part + (weight ? words[i] & 0xff : words[i])) * MULTIPLIER;
		}
		value += part * attribute->rta_type;
	}
	return (value ^ value >> 32) * MULTIPLIER;
}

struct dump sum_up_dump(u32 attributes)
{
	struct dump dump = { .error = ENODATA }; /* until it is seen to end */
	long left = used;

	for (const struct nlmsghdr *reply = buffer; NLMSG_OK(reply, left);
	     reply = NLMSG_NEXT(reply, left)) {
		const struct rtmsg *route = NLMSG_DATA(reply);

		if (reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR) {
			int status = *(const int *)NLMSG_DATA(reply);

			dump.error = status < 0 ? -status : 0;
		} else if (reply->nlmsg_type == NEW_NEXTHOP) {
			/* Its attributes follow 8 bytes of struct nhmsg. */
			dump.entries++;
			dump.checksum += sum_up_entry(0, NLMSG_DATA(reply) + 8,
						      NLMSG_PAYLOAD(reply, 8), attributes);
		} else if (route->rtm_protocol == RTPROT_STATIC &&
			   !(route->rtm_flags & RTM_F_CLONED)) {
			dump.entries++;
			dump.checksum += sum_up_entry(route->rtm_dst_len, RTM_RTA(route),
						      RTM_PAYLOAD(reply), attributes);
		}
	}
	return dump;
}
