// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sends the table. The host writes one message for each next hop, which ends in the destination.
 * A row of /routes fills one in: an address, a prefix length and the next hop's number.
 */
#include "guest.h"
#include "netlink.h"

#define LOAD_ATTEMPTS 5
#define MAX_NEXT_HOPS 256
#define MAX_PATHS 32

static struct {
	u8 gateway[16];
	u32 further;
	struct message route;
} next_hops[MAX_NEXT_HOPS];
static u32 next_hop_count;

/* Apart from the above, so that a router without multipath touches none of its pages. */
static u8 further_paths[MAX_NEXT_HOPS][MAX_PATHS - 1][16];

void add_next_hop(const struct message *route, const u8 *gateway)
{
	must(next_hop_count < MAX_NEXT_HOPS ? 0 : -ENOSPC, "hold the next hops");
	memcpy(next_hops[next_hop_count].gateway, gateway, address_size());
	memcpy(&next_hops[next_hop_count++].route, route, route->header.nlmsg_len);
}

void add_path(const u8 *gateway)
{
	u32 last = next_hop_count - 1;

	must(next_hops[last].further < MAX_PATHS - 1 ? 0 : -ENOSPC, "hold the paths");
	memcpy(further_paths[last][next_hops[last].further++], gateway, address_size());
}

u32 find_next_hop(const u8 *gateway)
{
	u32 number = 0;

	while (number < next_hop_count && !leads_to(number, gateway))
		number++;
	return number;
}

bool leads_to(u32 next_hop, const u8 *gateway)
{
	for (u32 i = 0; i < next_hops[next_hop].further; i++)
		if (same(further_paths[next_hop][i], gateway, address_size()))
			return true;
	return same(next_hops[next_hop].gateway, gateway, address_size());
}

/* Sends those again that found no memory: IPv6's reserve refills slowly. */
void send_batch(const void *messages, const u32 *starts, u32 count, struct refusals *refusals)
{
	u32 again[ROUTES_PER_BATCH];

	netlink_send(messages + starts[0], starts[count] - starts[0]);
	for (u32 attempt = 1;; attempt++) {
		const struct nlmsghdr *reply;
		u32 waiting = 0;

		while ((reply = netlink_reply())) {
			long error = ((const struct nlmsgerr *)NLMSG_DATA(reply))->error;

			if (error == -ENOMEM && attempt < LOAD_ATTEMPTS && !refusals->count) {
				again[waiting++] = reply->nlmsg_seq % ROUTES_PER_BATCH;
			} else if (!refusals->count++) {
				refusals->first = reply->nlmsg_seq;
				refusals->error = -error;
			}
		}
		if (!waiting)
			return;
		sleep_ms(10);
		while (waiting--) {
			const struct nlmsghdr *header = messages + starts[again[waiting]];

			netlink_send(header, header->nlmsg_len);
		}
	}
}

u32 write_request(void *to, const u8 *row, u32 sequence, bool deletes)
{
	u32 width = address_size();
	const struct message *template = &next_hops[row[width + 1]].route;
	u32 size = template->header.nlmsg_len;
	struct nlmsghdr *header = to;

	must(size ? 0 : -ENOENT, "find a route's next hop");
	copy_words(header, template, size - width);
	copy_words(to + size - width, row, width);
	header->nlmsg_seq = sequence;
	((struct rtmsg *)NLMSG_DATA(header))->rtm_dst_len = row[width];
	if (deletes) {
		header->nlmsg_type = RTM_DELROUTE;
		header->nlmsg_flags = NLM_F_REQUEST;
	}
	return size;
}

struct refusals load_routes(void)
{
	static struct message batch[ROUTES_PER_BATCH];
	static u8 routes[ROUTES_PER_BATCH * 18];
	int fd = must(sys(open, "/routes", O_RDONLY), "open the routes");
	u32 width = address_size(), starts[ROUTES_PER_BATCH + 1] = { 0 };
	struct refusals refusals = { 0 };

	for (u32 done = 0; done < plan.routes; done += ROUTES_PER_BATCH) {
		u32 left = plan.routes - done;
		u32 count = left < ROUTES_PER_BATCH ? left : ROUTES_PER_BATCH;

		read_exactly(fd, routes, count * (width + 2));
		for (u32 i = 0; i < count; i++)
			starts[i + 1] = starts[i] + write_request((void *)batch + starts[i],
								  routes + i * (width + 2), done + i, false);
		send_batch(batch, starts, count, &refusals);
	}
	return refusals;
}

u32 count_dumped_routes(void)
{
	const struct {
		struct nlmsghdr header;
		struct rtmsg filter;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = RTM_GETROUTE,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
		.filter.rtm_family = plan.family == 4 ? AF_INET : AF_INET6,
	};
	const struct nlmsghdr *reply;
	u32 count = 0;

	netlink_send(&request, sizeof(request));
	while ((reply = netlink_reply())) {
		const struct rtmsg *route = NLMSG_DATA(reply);

		count += reply->nlmsg_type == RTM_NEWROUTE &&
			 route->rtm_protocol == RTPROT_STATIC &&
			 !(route->rtm_flags & RTM_F_CLONED);
	}
	return count;
}
