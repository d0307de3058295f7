// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times the work that the kernel puts off: softirqs, RCU callbacks and its own threads.
 *
 * The caller keeps softirqs off, and so preemption too. That work can then run only here. Waiting
 * for it is not timed, and neither are the ticks and the host's interrupts that come meanwhile.
 */
#include <linux/fs.h>
#include <linux/jiffies.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>

#include "probe.h"

#define QUIET_MS 50
#define BUSY_PART 20	/* a wait is repeated if the work took more than one such part of it */
#define MOST_WAITS 200

static struct file *dropper;
static bool callback_waits;

static u64 let_run(bool threads_too)
{
	u64 start = kbench_read_tsc();

	kbench_mark(MARK_DEFERRED);
	local_bh_enable();
	if (threads_too)
		schedule();
	local_bh_disable();
	kbench_mark(MARK_END);
	return kbench_read_tsc() - start;
}

u64 kbench_run_softirqs(void)
{
	return local_softirq_pending() ? let_run(false) : 0;
}

u64 kbench_run_deferred(void)
{
	return need_resched() ? let_run(true) : kbench_run_softirqs();
}

/* Once in each tick this calls the scheduler, or a grace period might never end. */
u64 kbench_wait_a_turn(void)
{
	static unsigned long tick;

	/* An emulator counts these as time, and runs them for nothing. */
	asm volatile(".rept 400; nop; .endr" : : : "memory");
	if (tick == jiffies)
		return kbench_run_deferred();
	tick = jiffies;
	return let_run(true);
}

static void note_callback(struct rcu_head *unused)
{
	callback_waits = false;
}

static u64 wait_until_quiet(void)
{
	static struct rcu_head last;
	unsigned long deadline = jiffies + msecs_to_jiffies(QUIET_MS * MOST_WAITS);
	u64 start, work, all = 0;
	unsigned int waits = 0;

	/* A CPU's RCU callbacks run in order, so all earlier ones have run when this one has. */
	if (!callback_waits) {
		callback_waits = true;
		call_rcu(&last, note_callback);
	}
	do {
		unsigned long end = jiffies + msecs_to_jiffies(QUIET_MS);

		start = kbench_read_tsc();
		for (work = 0; time_before(jiffies, end);)
			work += kbench_wait_a_turn();
		all += work;
	} while (work * BUSY_PART > kbench_read_tsc() - start && ++waits < MOST_WAITS);
	while (callback_waits && time_before(jiffies, deadline))
		all += kbench_wait_a_turn();
	return all;
}

/* From 5.5, kfree_rcu() may put its work off for seconds, but starts it when caches are dropped. */
static void drop_caches(const char *command)
{
#ifdef KERNEL_WRITE_TAKES_POINTER /* 4.14 */
	if (!IS_ERR(dropper))
		kernel_write(dropper, command, 1, &(loff_t){ 0 });
#endif
}

void kbench_hold_deferred(void)
{
	dropper = filp_open("/proc/sys/vm/drop_caches", O_WRONLY, 0);
	drop_caches("4");	/* no line in the kernel's log for each time */
	drop_caches("2");
	rcu_barrier();
	local_bh_disable();
}

u64 kbench_finish_deferred(void)
{
	u64 cycles = wait_until_quiet();

	local_bh_enable();
	drop_caches("2");
	local_bh_disable();
	cycles += wait_until_quiet();
	local_bh_enable();
	if (callback_waits)
		rcu_barrier();
	if (!IS_ERR(dropper))
		filp_close(dropper, NULL);
	return cycles;
}
