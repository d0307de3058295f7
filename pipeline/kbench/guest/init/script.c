// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a scenario's shell scripts, which lie in /kbench. Their output goes to a pipe, and from
 * there into the record in hex, so that none of it can pass for the kernel's or for init's.
 */
#include "guest.h"
#include "netlink.h"

#include <asm/signal.h>
#include <linux/random.h>
#include <linux/sockios.h>
#include <linux/stat.h>
#include <linux/time.h>
#include <linux/wait.h>

#define SYSLOG_READ_ALL 3
#define MOST_MISSING 8
/* Only the C library's headers name these. */
#define DATAGRAM 2
#define LINK_IS_UP 1

static const unsigned long wakers = 1UL << (SIGCHLD - 1) | 1UL << (SIGIO - 1);
static int output[2];
static char tail[4096], line[512], metrics[32 << 10], missing[MOST_MISSING * sizeof(line)];
static size_t printed, line_size, metrics_size, missing_size;

static void make_devices(void)
{
	static const struct { const char *path; int minor; } devices[] = {
		{ "/dev/null", 3 }, { "/dev/zero", 5 }, { "/dev/full", 7 },
		{ "/dev/random", 8 }, { "/dev/urandom", 9 },
	};

	for (u32 i = 0; i < ARRAY_SIZE(devices); i++)
		sys(mknod, devices[i].path, S_IFCHR | 0666, 1 << 8 | devices[i].minor);
	sys(unlink, "/dev/console");
	sys(unlink, "/dev/kbench");
}

/* An unseeded generator takes a slow path. The command line holds this boot's seed. */
static void seed_generator(void)
{
	static struct { int bits, size; char bytes[2048]; } entropy = { 512, 2048, "" };
	int fd = sys(open, "/dev/urandom", O_WRONLY);

	format(entropy.bytes, sizeof(entropy.bytes), "%s", read_text("/proc/cmdline"));
	must(sys(ioctl, fd, RNDADDENTROPY, &entropy), "seed the random generator");
	sys(ioctl, fd, RNDRESEEDCRNG);
	sys(close, fd);
}

static void raise_loopback(void)
{
	struct { char name[16]; u16 flags[12]; } request = { "lo", { LINK_IS_UP } };
	int fd = sys(socket, AF_INET, DATAGRAM);

	must(sys(ioctl, fd, SIOCSIFFLAGS, &request), "bring the loopback device up");
	sys(close, fd);
}

void prepare_for_scripts(void)
{
	if (sys(chdir, "/work"))
		return;
	sys(umask, 0);
	make_devices();
	sys(mkdir, "/tmp", 01777);
	sys(mkdir, "/dev/shm", 01777);
	sys(mkdir, "/run", 0755);
	sys(umask, 022);
	seed_generator();
	raise_loopback();
	write_text("/proc/sys/kernel/randomize_va_space", "0");
	must(sys(pipe, output), "make a pipe");
	sys(rt_sigprocmask, SIG_BLOCK, &wakers, NULL, sizeof(wakers));
	sys(fcntl, output[0], F_SETOWN, 1);
	sys(fcntl, output[0], F_SETFL, O_NONBLOCK | FASYNC);
}

static void become_shell(const char *path)
{
	const char *arguments[] = { "/bin/sh", "-e", path, NULL };
	const char *variables[] = { "PATH=/work:/usr/bin:/kbench/absent", "HOME=/work", NULL };

	sys(setsid, 0);
	sys(rt_sigprocmask, SIG_UNBLOCK, &wakers, NULL, sizeof(wakers));
	sys(dup2, sys(open, "/dev/null", O_RDONLY), 0);
	sys(dup2, output[1], 1);
	sys(dup2, output[1], 2);
	for (int fd = 3; fd <= output[1]; fd++)
		sys(close, fd);
	sys(execve, arguments[0], arguments, variables);
	say("cannot start /bin/sh\n");
	sys(exit, 126);
}

/* Keeps the lines that matter even if they are not among the last. */
static void end_line(void)
{
	line[line_size] = '\0';
	if (after(line, "# ktap-metric-json:"))
		metrics_size += format(metrics + metrics_size, sizeof(metrics) - metrics_size,
				       "%s\n", line);
	else if (after(line, ": not found") || after(line, ": command not found"))
		missing_size += format(missing + missing_size, sizeof(missing) - missing_size,
				       "%s\n", line);
	line_size = 0;
}

static bool read_output(void)
{
	static char chunk[1 << 16];
	long size = sys(read, output[0], chunk, sizeof(chunk));

	for (long i = 0; i < size; i++) {
		tail[printed++ % sizeof(tail)] = chunk[i];
		if (chunk[i] == '\n')
			end_line();
		else if (line_size + 1 < sizeof(line))
			line[line_size++] = chunk[i];
	}
	return size == sizeof(chunk);
}

int run_script(const char *path)
{
	u64 deadline = now_ns() + number_at(read_text("/kbench/timeout")) * 1000000000, now;
	long shell = must(sys(fork, 0), "start a script"), ended;
	bool more = false;
	int status;

	if (!shell)
		become_shell(path);
	while ((now = now_ns()) < deadline) {
		struct timespec left = { (deadline - now) / 1000000000, (deadline - now) % 1000000000 };

		if (!more)
			sys(rt_sigtimedwait, &wakers, NULL, &left, sizeof(wakers));
		do
			ended = sys(wait4, -1, &status, WNOHANG, NULL);
		while (ended > 0 && ended != shell);
		more = read_output();
		if (ended == shell)
			return status;
	}
	return TIMED_OUT;
}

static void record_bytes(const char *tag, const char *bytes, size_t size)
{
	static char hex[2 * sizeof(metrics) + 1];

	for (size_t i = 0; i < 2 * size; i++)
		hex[i] = "0123456789abcdef"[(u8)bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	hex[2 * size] = '\0';
	record("%s %s", tag, hex);
}

static bool ran_out_of_memory(void)
{
	static char log[1 << 17];

	sys(syslog, SYSLOG_READ_ALL, log, sizeof(log) - 1);
	return after(log, "Out of memory: Kill") || after(log, "Out of memory: kill");
}

void record_script(const char *name, int status)
{
	size_t split = printed % sizeof(tail);

	end_line();
	record("script %s %u %u", name, status, ran_out_of_memory());
	if (printed >= sizeof(tail))
		record_bytes("output", tail + split, sizeof(tail) - split);
	record_bytes("output", tail, split);
	record_bytes("metrics", metrics, metrics_size);
	record_bytes("missing", missing, missing_size);
	record_lines("absent", read_text("/kbench/called"), "");
}

bool run_setup(void)
{
	int status;

	if (sys(access, "/kbench/setup", 0))
		return true;
	status = run_script("/kbench/setup");
	if (status)
		record_script("setup", status);
	return !status;
}
