// SPDX-License-Identifier: GPL-2.0-or-later
/* Delivers a batch as a driver does: its interrupt schedules a NAPI poll, which passes it to GRO. */
#include <linux/sched.h>

#include "packet.h"

static struct napi_struct napi;
static struct kbench_slot *next, *end;

static int time_poll(struct napi_struct *polled, int budget)
{
	int done;

	kbench_watch_departures();
	for (done = 0; done < budget && next != end; done++)
		napi_gro_receive(polled, next++->flow.own);
	if (done < budget)
		napi_complete(polled);
	return done;
}

int kbench_begin_polling(const struct kbench_key *key, unsigned int count)
{
	int error = kbench_begin_forwarding(key, count);

	if (error)
		return error;
	memset(&napi, 0, sizeof(napi));
	compat_napi_add(__dev_get_by_index(&init_net, key->ingress), &napi, time_poll);
	napi_enable(&napi);
	return 0;
}

void kbench_end_polling(void)
{
	napi_disable(&napi);
	netif_napi_del(&napi);
	kbench_end_forwarding();
}

/* As a device does that has checked the checksums. */
void kbench_frame_polled_packet(struct kbench_slot *slot)
{
	((struct sk_buff *)slot->flow.own)->ip_summed = CHECKSUM_UNNECESSARY;
	kbench_frame_packet(slot);
}

u64 time_polling(unsigned int count)
{
	u64 start;

	next = kbench_slots;
	end = next + count;
	kbench_mark(MARK_LONG);
	start = kbench_read_tsc();
	kbench_mark(MARK_BEGIN);
	local_bh_disable();
	napi_schedule(&napi);
	local_bh_enable();
	/* A kernel may leave the poll to a thread. */
	while (test_bit(NAPI_STATE_SCHED, &napi.state))
		schedule();
	kbench_mark(MARK_END);
	return kbench_read_tsc() - start;
}
