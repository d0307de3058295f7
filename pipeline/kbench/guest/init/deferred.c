// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The work that a kernel leaves to RCU callbacks, timers and its own threads. Waiting for it would
 * time mostly an idle CPU. So init spins, and adds up the times when it was kept from running.
 */
#include "guest.h"

/* More cycles than a turn of the loop takes, and fewer than an interrupt does. */
#define GAP 2000

/* kfree_rcu() would put its work off for seconds, but starts it when caches are dropped. */
static void hasten_frees(void)
{
	static int fd;

	if (!fd) {
		fd = sys(open, "/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC);
		sys(pwrite64, fd, "4", 1, 0); /* no line in the kernel's log for each time */
	}
	sys(pwrite64, fd, "2", 1, 0);
}

void finish_earlier_work(void)
{
	hasten_frees();
	sleep_ms(SETTLE_MS);
}

/* An emulator counts these as time, and runs them for nothing. */
static u64 tsc_after_a_turn(void)
{
	__asm__ volatile(".rept 400; nop; .endr");
	return __builtin_ia32_rdtsc();
}

void spin(u64 cycles)
{
	u64 start = __builtin_ia32_rdtsc();

	while (tsc_after_a_turn() - start < cycles)
		;
}

u64 time_deferred_work(u64 tsc_khz)
{
	u64 last = __builtin_ia32_rdtsc(), own = 0, taken = 0;

	hasten_frees();
	while (own < SETTLE_MS * tsc_khz) {
		u64 gap = tsc_after_a_turn() - last;

		last += gap;
		own += gap < GAP ? gap : GAP;
		taken += gap < GAP ? 0 : gap;
	}
	return taken;
}
