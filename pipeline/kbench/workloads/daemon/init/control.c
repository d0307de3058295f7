// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The init that plays a routing daemon. After the steps that build the router, the plan has
 * `plan.scenarios` phases. Every message is ready before the first is sent.
 */
#include "control.h"

#include <linux/fs.h>
#include <linux/mman.h>
#include <linux/resource.h>

struct work {
	struct phase phase;
	void *messages;
	u32 *starts;	/* of each message, and then the end */
	u64 cycles, sleeps, asleep_us;
};

static void read_phase(struct work *work)
{
	struct phase *phase = &work->phase;

	read_exactly(plan_fd, phase, sizeof(*phase));
	work->messages = allocate(phase->size);
	read_exactly(plan_fd, work->messages, phase->size);
	work->starts = allocate((phase->messages + 1) * sizeof(u32));
	for (u32 i = 0; i < phase->messages; i++) {
		struct nlmsghdr *header = work->messages + work->starts[i];

		header->nlmsg_seq = i;
		work->starts[i + 1] = work->starts[i] + header->nlmsg_len;
	}
	for (u32 i = 0; i < phase->interfaces; i++) {
		struct places places;
		u32 *offsets;
		int index;

		read_exactly(plan_fd, &places, sizeof(places));
		offsets = allocate(places.count * sizeof(u32));
		read_exactly(plan_fd, offsets, places.count * sizeof(u32));
		index = interface_index(places.interface);
		while (places.count--)
			memcpy(work->messages + offsets[places.count], &index, sizeof(index));
	}
}

static bool is_dump(const struct phase *phase)
{
	return phase->attributes && !(phase->flags & LISTENS);
}

static struct refusals carry_out(const struct work *work)
{
	const struct phase *phase = &work->phase;
	struct refusals refusals = { 0 };

	if (is_dump(phase)) {
		read_dump(work->messages);
		return refusals;
	}
	for (u32 done = 0; done < phase->messages; done += ROUTES_PER_BATCH) {
		u32 left = phase->messages - done;

		send_batch(work->messages, work->starts + done,
			   left < ROUTES_PER_BATCH ? left : ROUTES_PER_BATCH, &refusals);
		if (phase->flags & LISTENS)
			read_notifications();
	}
	return refusals;
}

struct usage {
	u64 sleeps, cpu_us;
};

static struct usage usage_so_far(void)
{
	struct rusage usage;

	/* The scheduler then adds the time since the last tick. */
	sys(sched_yield, 0);
	must(sys(getrusage, RUSAGE_SELF, &usage), "count init's sleeps");
	return (struct usage){
		usage.ru_nvcsw,
		(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
			usage.ru_utime.tv_usec + usage.ru_stime.tv_usec,
	};
}

/* Some kernels count CPU time only in ticks. So this takes none to be lost unless init slept. */
static void take_out_sleep(struct work *work, struct usage before, u64 tsc_khz)
{
	struct usage after = usage_so_far();
	u64 awake = (after.cpu_us - before.cpu_us) * tsc_khz / 1000 ?: 1;

	work->sleeps = after.sleeps - before.sleeps;
	if (work->sleeps && awake < work->cycles) {
		work->asleep_us = (work->cycles - awake) * 1000 / tsc_khz;
		work->cycles = awake;
	}
}

static struct refusals time_phase(struct work *work, u64 tsc_khz)
{
	bool marked = work->phase.flags & MARKED;
	struct refusals refusals;
	struct usage before;
	u64 start;

	finish_earlier_work();
	if (marked) {
		kbench_mark(MARK_PREPARE);
		kbench_mark(MARK_TIMED);
	}
	before = usage_so_far();
	if (marked)
		kbench_mark(MARK_BEGIN);
	start = __builtin_ia32_rdtsc();
	refusals = carry_out(work);
	work->cycles = __builtin_ia32_rdtsc() - start;
	take_out_sleep(work, before, tsc_khz);
	if (!is_dump(&work->phase))
		work->cycles += time_deferred_work(tsc_khz);
	if (marked) {
		kbench_mark(MARK_END);
		kbench_mark(MARK_DONE);
	}
	return refusals;
}

static void run_phase(u32 index, struct work *work, u64 tsc_khz)
{
	const struct phase *phase = &work->phase;
	struct refusals refusals;
	struct dump dump = { 0 };

	if (phase->flags & MEMORY)
		count_memory_before_load();
	if (phase->flags & LISTENS)
		start_listening();
	refusals = phase->flags & TIMED ? time_phase(work, tsc_khz) : carry_out(work);
	if (phase->flags & LISTENS)
		stop_listening();
	if (phase->flags & MEMORY) {
		count_memory_after_load();
		record_memory(index, 1);
	}
	if (phase->attributes)
		dump = sum_up_dump(phase->attributes);
	record("phase %llu %llu %llu %u %u %u %llu", work->cycles, work->sleeps, work->asleep_us,
	       refusals.count, refusals.error ?: dump.error, dump.entries, dump.checksum);
}

/* With one CPU, many kernels return from a wait for RCU at once. */
static bool waits_are_sleeps(void)
{
	u64 earlier = usage_so_far().sleeps;

	must(sys(ioctl, module_fd, KBENCH_WAIT_FOR_RCU), "wait for RCU");
	return usage_so_far().sleeps > earlier;
}

static void run_phases(struct work *works)
{
	struct kbench_info info = { 0 };
	u64 tsc_khz = rough_tsc_khz();

	must(sys(ioctl, module_fd, KBENCH_INFO, &info), "ask the module");
	record("text %llu", info.text);
	record("sleeps %u", waits_are_sleeps());
	record("tick_ns %llu", info.tick_ns);
	for (u32 index = 0; index < plan.scenarios; index++)
		read_phase(&works[index]);
	/*
	 * An IPv6 route takes per-CPU memory, which is far quicker to get from the first chunk. Few
	 * routes of a full table fit there, and how many is chance.
	 */
	if (plan.family == 6)
		must(sys(ioctl, module_fd, KBENCH_FILL_PERCPU), "take per-CPU memory");
	prepare_dumps(plan.routes);
	/* No page fault is timed, and the kernel's threads do their work before init spins. */
	must(sys(mlockall, MCL_CURRENT), "lock init's pages");
	must(sys(setpriority, PRIO_PROCESS, 0, LOWEST_PRIORITY), "lower init's priority");
	for (u32 index = 0; index < plan.scenarios; index++)
		run_phase(index, &works[index], tsc_khz);
}

void run(void)
{
	struct work *works;
	const char *lack;
	u64 tsc_khz;

	boot();
	works = allocate(plan.scenarios * sizeof(*works));
	lack = replay_steps();
	if (lack)
		record("lacks %s", lack);
	else
		run_phases(works);

	tsc_khz = report_clock();
	print_record();
	for (const struct work *work = works; work < works + plan.scenarios; work++)
		if (*work->phase.name)
			print_figure(work->phase.name, work->cycles, work->phase.operations, tsc_khz);
	print_end_mark();
}
