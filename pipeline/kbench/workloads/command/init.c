// SPDX-License-Identifier: GPL-2.0-or-later
/* The init that times a command: all that the guest does until it ends, and what it leaves to do. */
#include "guest.h"

#include <asm/signal.h>
#include <linux/resource.h>

#define BUSY_PART 20	/* deferred work goes on if it took more than one such part of a wait */
#define MOST_WAITS 200

/* It follows the plan's header. */
struct command {
	char name[48];
	u32 operations, cpus;
};

struct instant {
	u64 clock_ns;
	u64 running_ns;	/* of all tasks, by the scheduler */
	u64 cpu_ns;	/* the same, unless the kernel is a process of the host */
};

/* "cpu0 ... RUNNING WAITING SLICES". The fields before those differ between kernels. */
static u64 running_ns(const char *text)
{
	u64 sum = 0;

	while ((text = after(text, "\ncpu"))) {
		const char *field = after(text, "\n") - 1;

		for (int blanks = 0; blanks < 3; blanks += *field == ' ')
			field--;
		sum += number_at(field);
	}
	return sum;
}

static struct instant read_instant(void)
{
	u64 running = running_ns(read_text("/proc/schedstat"));
	long on_host = sys(ioctl, module_fd, KBENCH_HOST_CPU_TIME);

	return (struct instant){ now_ns(), running, on_host ?: running };
}

/* Each seed starts the command at another place between two ticks. */
static void shift_start(u64 tick_ns, u64 tsc_khz)
{
	u32 fraction = number_at(after(read_text("/proc/cmdline"), "kbench.seed=")) * 0x9e3779b9;

	spin((tick_ns * fraction >> 32) * tsc_khz / 1000000);
}

static u64 time_what_is_left(u64 tsc_khz)
{
	u64 all = 0, taken;
	int waits = 0;

	sys(setpriority, PRIO_PROCESS, 0, LOWEST_PRIORITY);
	do {
		taken = time_deferred_work(tsc_khz);
		all += taken;
	} while (taken * BUSY_PART > SETTLE_MS * tsc_khz && ++waits < MOST_WAITS);
	return all;
}

/* Returns the command's cycles, or 0 if it failed. */
static u64 time_command(u64 tsc_khz)
{
	struct kbench_info info = { 0 };
	struct instant start, end;
	u64 cycles = 0;
	int status;

	must(sys(ioctl, module_fd, KBENCH_INFO, &info), "ask the module");
	finish_earlier_work();
	shift_start(info.tick_ns, tsc_khz);
	kbench_mark(MARK_PREPARE);
	kbench_mark(MARK_TIMED);
	start = read_instant();
	kbench_mark(MARK_BEGIN);
	status = run_script("/kbench/command");
	/* A server that is still running is no part of the command, and nor is its exit. */
	sys(kill, -1, SIGSTOP);
	end = read_instant();
	if (!status)
		cycles = (end.cpu_ns - start.cpu_ns) * tsc_khz / 1000000 + time_what_is_left(tsc_khz);
	kbench_mark(MARK_END);
	kbench_mark(MARK_DONE);

	record_script("command", status);
	record("text %llu", info.text);
	record("timed %llu %llu %llu %llu", cycles, end.clock_ns - start.clock_ns,
	       end.running_ns - start.running_ns, info.tick_ns);
	return cycles;
}

void run(void)
{
	u64 tsc_khz, cycles = 0;
	struct command command;

	boot();
	read_exactly(plan_fd, &command, sizeof(command));
	tsc_khz = rough_tsc_khz();
	if (!read_text("/proc/schedstat"))
		record("lacks schedstat");
	else if (sys(ioctl, module_fd, KBENCH_ONLINE_CPUS) < command.cpus)
		record("lacks cpus");
	else if (run_setup())
		cycles = time_command(tsc_khz);

	tsc_khz = report_clock();
	print_record();
	print_figure(command.name, cycles, command.operations, tsc_khz);
	print_end_mark();
}
