// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The init of `kbench trace`. The plan holds the same scenario twice: the module runs it before
 * the tracer starts and again at the end. In between, the guest forwards a packet to each of its
 * timed destinations, and the tracer's histogram is of those.
 */
#include "netlink.h"
#include "tracer.h"

#include <linux/if_tun.h>

#define IFF_UP 1 /* <linux/if.h> needs a C library */
#define HOPS 64
#define UDP 17
#define DISCARD_PORT 9
/* A new kprobe is a breakpoint, until the kernel gets round to making it a jump. */
#define OPTIMISER_MS 1000

struct packet {
	u8 version_and_length, tos;
	u16 size, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	u8 source[4], destination[4];
	u16 source_port, destination_port, udp_size, udp_checksum;
};

/* The tun device is made here and not by the host's steps, since it lives by its descriptor. */
static void bring_up(const char *name)
{
	struct message message = { .header = {
		.nlmsg_len = NLMSG_SPACE(sizeof(struct ifinfomsg)),
		.nlmsg_type = RTM_SETLINK,
		.nlmsg_flags = NLM_F_REQUEST,
	} };

	*(struct ifinfomsg *)message.body = (struct ifinfomsg){
		.ifi_index = interface_index(name), .ifi_flags = IFF_UP, .ifi_change = IFF_UP,
	};
	must(netlink_request(&message), "bring an interface up");
}

static int open_tun(void)
{
	struct { /* struct ifreq, which <linux/if.h> gives only with a C library */
		char name[16];
		short flags;
		char rest[22];
	} request = { .name = "kbin", .flags = IFF_TUN | IFF_NO_PI };
	int fd = open_device("/sys/class/misc/tun/dev", "/dev/tun");

	must(sys(ioctl, fd, TUNSETIFF, &request), "make a tun device");
	bring_up(request.name);
	return fd;
}

static void send_packet(int tun, const u8 *destination)
{
	struct packet packet = {
		.version_and_length = 0x45,
		.size = __builtin_bswap16(sizeof(packet)),
		.ttl = HOPS,
		.protocol = UDP,
		.source = { 198, 18, 255, 1 },
		.destination_port = __builtin_bswap16(DISCARD_PORT),
		.udp_size = __builtin_bswap16(sizeof(packet) -
					      offsetof(struct packet, source_port)),
	};
	const u16 *words = (const u16 *)&packet;
	u32 sum = 0;

	memcpy(packet.destination, destination, 4);
	for (u32 i = 0; i < offsetof(struct packet, source_port) / 2; i++)
		sum += words[i];
	packet.checksum = ~(sum % 0xffff ?: 0xffff);
	must(sys(write, tun, &packet, sizeof(packet)), "send a packet");
}

/* The sixth number of the second "Ip:" line. */
static u64 forwarded_packets(void)
{
	const char *field = after(read_text("/proc/net/snmp"), "\nIp: ");

	for (int i = 0; i < 5; i++)
		field = after(field, " ");
	return number_at(field);
}

static void add_probes(void)
{
	must(sys(mount, "tracefs", TRACING, "tracefs"), "mount tracefs");
	must(write_text(TRACING "kprobe_events", "p:kbench/enter fib_table_lookup\n"),
	     "probe the entry of fib_table_lookup");
	must(write_text(TRACING "kprobe_events", "r:kbench/leave fib_table_lookup\n"),
	     "probe the return of fib_table_lookup");
}

void run(void)
{
	struct outcome outcome;
	const u8 *destinations;
	int tun;

	boot();
	replay_steps();
	tun = open_tun();
	load_table();
	run_scenario(0, &outcome);

	add_probes();
	start_tracer();
	sleep_ms(OPTIMISER_MS);
	destinations = outcome.addresses + outcome.scenario.warmup * 4;
	for (u32 i = 0; i < outcome.scenario.timed; i++)
		send_packet(tun, destinations + i * 4);
	sleep_ms(SETTLE_MS);
	report_latencies();
	record("packets %u %llu", outcome.scenario.timed, forwarded_packets());

	run_scenario(1, &outcome);
	report_clock();
	print_record();
	print_end_mark();
}
