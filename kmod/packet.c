// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the packets that arrive. One of UDP is about as long as Ethernet's shortest frame. */
#include <linux/tcp.h>
#include <linux/udp.h>
#include <net/ip.h>

#include "packet.h"

#define PACKET_SIZE 48
#define ROOM (sizeof(struct ipv6hdr) + sizeof(struct tcphdr))
#define HEADROOM (NET_SKB_PAD + NET_IP_ALIGN + ETH_HLEN)
#define DISCARD_PORT 9

static struct net_device *ingress;
static struct page *payload;	/* of every segment, as if a driver recycled its pages */

int kbench_hold_ingress(const struct kbench_key *key, unsigned int count)
{
	ingress = dev_get_by_index(&init_net, key->ingress);
	if (!ingress)
		return -ENODEV;
	payload = alloc_page(GFP_KERNEL | __GFP_ZERO | __GFP_NOFAIL);
	return 0;
}

void kbench_put_ingress(void)
{
	put_page(payload);
	dev_put(ingress);
}

/* Only the guest's timed batches cannot sleep. It has memory to spare, unless its kernel leaks. */
struct sk_buff *kbench_allocate_packet(void)
{
	struct sk_buff *packet =
		alloc_skb(HEADROOM + ROOM, in_softirq() ? GFP_ATOMIC : GFP_KERNEL | __GFP_NOFAIL);

	BUG_ON(!packet);
	return packet;
}

/* A router reads neither this checksum nor TCP's, so both stay 0. */
static void put_datagram(struct sk_buff *packet, const struct kbench_key *key)
{
	unsigned int size = PACKET_SIZE - packet->len;
	struct udphdr *udp = memset(skb_put(packet, size), 0, size);
	u32 flow = key->traffic == KBENCH_FLOWS ? key->serial : 0;

	udp->source = htons(DISCARD_PORT + flow);
	udp->dest = htons(DISCARD_PORT + (flow >> 16));
	udp->len = htons(size);
}

static void put_segment(struct sk_buff *packet, const struct kbench_key *key)
{
	struct tcphdr *tcp = memset(skb_put(packet, sizeof(*tcp)), 0, sizeof(*tcp));

	tcp->source = htons(DISCARD_PORT);
	tcp->dest = htons(DISCARD_PORT);
	tcp->seq = htonl(key->serial * KBENCH_SEGMENT_SIZE);
	tcp->doff = sizeof(*tcp) / 4;
	tcp->ack = 1;
	tcp->window = htons(0xffff);

	get_page(payload);
	skb_fill_page_desc(packet, 0, payload, 0, KBENCH_SEGMENT_SIZE);
	packet->len += KBENCH_SEGMENT_SIZE;
	packet->data_len += KBENCH_SEGMENT_SIZE;
	packet->truesize += KBENCH_SEGMENT_SIZE;
}

/* Leaves the IP header zeroed. */
static struct sk_buff *new_packet(struct kbench_slot *slot, const struct kbench_key *key,
				  u16 protocol, unsigned int header_size)
{
	struct sk_buff *packet = kbench_allocate_packet();

	skb_reserve(packet, HEADROOM);
	memset(skb_put(packet, header_size), 0, header_size);
	packet->dev = ingress;
	packet->protocol = htons(protocol);
	packet->mark = key->mark;
	skb_reset_network_header(packet);
	if (key->traffic == KBENCH_TCP)
		put_segment(packet, key);
	else
		put_datagram(packet, key);
	slot->flow.own = packet;
	return packet;
}

static u8 ttl_of(const struct kbench_key *key)
{
	return key->traffic == KBENCH_EXPIRED ? 1 : KBENCH_TTL;
}

void kbench_fill_packet4(struct kbench_slot *slot, const struct kbench_key *key, const void *to)
{
	struct sk_buff *packet = new_packet(slot, key, ETH_P_IP, sizeof(struct iphdr));
	struct iphdr *header = ip_hdr(packet);

	header->version = 4;
	header->ihl = sizeof(*header) / 4;
	header->tos = key->tos;
	header->tot_len = htons(packet->len);
	header->ttl = ttl_of(key);
	header->protocol = IPPROTO_UDP;
	if (key->traffic == KBENCH_TCP) {
		header->protocol = IPPROTO_TCP;
		header->id = htons(key->serial);
		header->frag_off = htons(IP_DF);
	}
	header->saddr = key->sender.v4;
	header->daddr = *(const __be32 *)to;
	header->check = ip_fast_csum((void *)header, header->ihl);
}

void kbench_fill_packet6(struct kbench_slot *slot, const struct kbench_key *key, const void *to)
{
	struct sk_buff *packet = new_packet(slot, key, ETH_P_IPV6, sizeof(struct ipv6hdr));
	struct ipv6hdr *header = ipv6_hdr(packet);

	*(__be32 *)header = htonl(6 << 28 | key->label);
	header->payload_len = htons(packet->len - sizeof(*header));
	header->nexthdr = key->traffic == KBENCH_TCP ? IPPROTO_TCP : IPPROTO_UDP;
	header->hop_limit = ttl_of(key);
	header->saddr = key->sender.v6;
	header->daddr = *(const struct in6_addr *)to;
}

void kbench_free_packet(struct kbench_slot *slot)
{
	consume_skb(slot->flow.own);
}
