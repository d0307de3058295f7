// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds each packet of a batch among the frames that left, and checks its headers. */
#include <linux/icmp.h>
#include <linux/icmpv6.h>

#include "lane.h"

/* The fields of either family that tell packets apart. */
struct view {
	union kbench_address source, destination;
	u8 protocol, ttl;
	struct tcphdr transport;
	unsigned int payload;	/* of a TCP segment */
};

static bool is_ipv4(const struct frame *frame)
{
	return frame->ethernet.h_proto == htons(ETH_P_IP);
}

static struct view view_of(const struct frame *frame, unsigned int size)
{
	struct view view = { .payload = size - ETH_HLEN };

	if (is_ipv4(frame)) {
		view.source.v4 = frame->v4.ip.saddr;
		view.destination.v4 = frame->v4.ip.daddr;
		view.protocol = frame->v4.ip.protocol;
		view.ttl = frame->v4.ip.ttl;
		view.transport = frame->v4.transport;
		view.payload -= sizeof(frame->v4);
	} else if (frame->ethernet.h_proto == htons(ETH_P_IPV6)) {
		view.source.v6 = frame->v6.ip.saddr;
		view.destination.v6 = frame->v6.ip.daddr;
		view.protocol = frame->v6.ip.nexthdr;
		view.ttl = frame->v6.ip.hop_limit;
		view.transport = frame->v6.transport;
		view.payload -= sizeof(frame->v6);
	}
	return view;
}

static bool is_to(const struct view *left, const void *address, bool ipv4)
{
	return ipv4 ? left->destination.v4 == *(const __be32 *)address :
		      ipv6_addr_equal(&left->destination.v6, address);
}

static u32 offset_in(const struct view *left, const struct tcphdr *sent)
{
	return ntohl(sent->seq) - ntohl(left->transport.seq);
}

static bool carries(const struct view *left, const struct frame *sent)
{
	bool ipv4 = is_ipv4(sent);
	const struct tcphdr *transport = (const void *)sent + ETH_HLEN +
					 (ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr));

	return left->protocol == (ipv4 ? sent->v4.ip.protocol : sent->v6.ip.nexthdr) &&
	       is_to(left, (const void *)transport - (ipv4 ? 4 : 16), ipv4) &&
	       left->transport.source == transport->source &&
	       (left->protocol != IPPROTO_TCP || offset_in(left, transport) < left->payload);
}

/* The untimed packets check all else about such an answer. */
static bool is_time_exceeded(const struct view *left, const struct trip *trip)
{
	bool ipv4 = is_ipv4(&trip->frame);
	u8 type = *(const u8 *)&left->transport;
	struct view sent;

	if (ipv4 ? left->protocol != IPPROTO_ICMP || type != ICMP_TIME_EXCEEDED :
		   left->protocol != IPPROTO_ICMPV6 || type != ICMPV6_TIME_EXCEED)
		return false;
	sent = view_of(&trip->frame, trip->size);
	return is_to(left, &sent.source, ipv4);
}

/* Packets may be alike. Each departure goes to the first that has none, or else to the last. */
static void assign(struct lane *lane, const struct departure *departure)
{
	struct view left = view_of(&departure->frame, departure->size);
	struct trip *trip, *found = NULL;
	unsigned int taken = 0;

	for (trip = lane->trips; trip != lane->trips + lane->sent; trip++) {
		if (!carries(&left, &trip->frame) &&
		    !(lane->traffic == KBENCH_EXPIRED && is_time_exceeded(&left, trip)))
			continue;
		found = trip;
		if (trip->copies)
			continue;
		trip->copies++;
		trip->departure = departure;
		taken++;
		if (left.protocol != IPPROTO_TCP)
			return;
	}
	if (found && (left.protocol != IPPROTO_TCP || taken * KBENCH_SEGMENT_SIZE != left.payload))
		found->copies++;
}

/* Makes `wanted` the first of the merged segments, if the device would cut them as they came. */
static bool merge(struct frame *wanted, const struct departure *departure, const struct view *left)
{
	struct view sent = view_of(wanted, 0);
	u32 before = offset_in(left, &sent.transport) / KBENCH_SEGMENT_SIZE;

	sent.transport.seq = htonl(ntohl(sent.transport.seq) - before * KBENCH_SEGMENT_SIZE);
	sent.transport.check = left->transport.check; /* the device's to finish */
	if (is_ipv4(wanted)) {
		wanted->v4.ip.tot_len = htons(departure->size - ETH_HLEN);
		wanted->v4.ip.id = htons(ntohs(wanted->v4.ip.id) - before);
		wanted->v4.transport = sent.transport;
	} else {
		wanted->v6.ip.payload_len = htons(left->payload + sizeof(struct tcphdr));
		wanted->v6.transport = sent.transport;
	}
	return (departure->segment_size ?: left->payload) == KBENCH_SEGMENT_SIZE;
}

/* Whether the headers differ only where a router may change them. The host checks the TTL. */
static bool is_intact(const struct trip *trip, const struct view *left)
{
	const struct departure *departure = trip->departure;
	struct frame wanted = trip->frame;
	unsigned int size = ETH_HLEN + (is_ipv4(&wanted) ? sizeof(wanted.v4) : sizeof(wanted.v6));

	if (left->protocol == IPPROTO_TCP ? !merge(&wanted, departure, left) :
					    departure->size != trip->size)
		return false;
	memcpy(wanted.ethernet.h_dest, departure->frame.ethernet.h_dest, ETH_ALEN);
	memcpy(wanted.ethernet.h_source, departure->device->dev_addr, ETH_ALEN);
	if (is_ipv4(&wanted)) {
		struct iphdr header = departure->frame.v4.ip;

		if (ip_compute_csum(&header, sizeof(header)))
			return false;
		wanted.v4.ip.ttl = header.ttl;
		wanted.v4.ip.check = header.check;
	} else {
		wanted.v6.ip.hop_limit = left->ttl;
	}
	return !memcmp(&wanted, &departure->frame, min(size, trip->size));
}

static void describe(const struct trip *trip, struct kbench_transmission *transmission)
{
	const struct departure *departure = trip->departure;
	struct view left = view_of(&departure->frame, departure->size);

	memcpy(transmission->device, departure->device->name, strlen(departure->device->name));
	memcpy(transmission->mac, departure->frame.ethernet.h_dest, ETH_ALEN);
	transmission->ttl = left.ttl;
	if (trip->copies > 1)
		transmission->form = KBENCH_DAMAGED;
	else if (!carries(&left, &trip->frame))
		transmission->form = KBENCH_ANSWERED;
	else
		transmission->form = is_intact(trip, &left) ? KBENCH_INTACT : KBENCH_DAMAGED;
}

/* In place of a packet that it drops, the kernel may send other ICMP, or ask for a neighbour. */
void kbench_check_lane(struct lane *lane)
{
	unsigned int i;

	for (i = 0; i < lane->sent; i++)
		lane->trips[i].copies = 0;
	for (i = 0; i < lane->left; i++)
		assign(lane, &lane->departures[i]);
	memset(lane->transmissions, 0, lane->sent * sizeof(*lane->transmissions));
	for (i = 0; i < lane->sent; i++)
		if (lane->trips[i].copies)
			describe(&lane->trips[i], &lane->transmissions[i]);
}
