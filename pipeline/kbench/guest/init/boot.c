// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens the plan, loads the module, and measures the TSC's rate. */
#include "guest.h"

#include <linux/fs.h>

#define CALIBRATION_MS 100

struct instant {
	u64 ns, tsc;
};

struct plan plan;
int plan_fd, module_fd;
static struct instant started;

/* Reads both clocks just as the kernel's clock ticks, since that may count in jiffies. */
static struct instant read_clocks(void)
{
	struct instant best = { 0 };
	u64 tightest = -1ULL;

	for (int attempt = 0; attempt < 4; attempt++) {
		u64 old = now_ns(), ns, before, width;

		do {
			before = __builtin_ia32_rdtsc();
			ns = now_ns();
			width = __builtin_ia32_rdtsc() - before;
		} while (ns == old);
		if (width < tightest) {
			tightest = width;
			best = (struct instant){ ns, before + width / 2 };
		}
	}
	return best;
}

u64 rough_tsc_khz(void)
{
	sleep_ms(SETTLE_MS);
	return (__builtin_ia32_rdtsc() - started.tsc) * 1000 / ((now_ns() - started.ns) / 1000);
}

u64 report_clock(void)
{
	u64 elapsed_ms = (now_ns() - started.ns) / 1000000;
	u64 host_khz = must(sys(ioctl, module_fd, KBENCH_HOST_TSC), "ask for the TSC's rate");
	struct instant ended;

	if (elapsed_ms < CALIBRATION_MS)
		sleep_ms(CALIBRATION_MS - elapsed_ms);
	ended = read_clocks();
	record("clock %llu %llu", ended.tsc - started.tsc, ended.ns - started.ns);
	if (host_khz)
		record("host_tsc %llu", host_khz);
	return host_khz ?: (ended.tsc - started.tsc) * 1000 / ((ended.ns - started.ns) / 1000);
}

static void load_module(void)
{
	int fd = must(sys(open, "/kbench.ko", O_RDONLY), "open the module");
	long size = sys(lseek, fd, 0, SEEK_END);
	void *image = allocate(size);

	sys(lseek, fd, 0, SEEK_SET);
	read_exactly(fd, image, size);
	must(sys(init_module, image, size, ""), "load the module");
	module_fd = open_device("/sys/class/misc/kbench/dev", "/dev/kbench");
}

void boot(void)
{
	plan_fd = must(sys(open, "/plan", O_RDONLY), "open the plan");
	read_exactly(plan_fd, &plan, sizeof(plan));
	stop_by_poweroff = plan.poweroff;
	must(sys(mount, "proc", "/proc", "proc"), "mount /proc");
	must(sys(mount, "sysfs", "/sys", "sysfs"), "mount /sys");
	load_module();
	prepare_for_scripts();
	started = read_clocks();
}
