// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs one scenario of the plan through the module, and checks its answers. */
#include "guest.h"
#include "netlink.h"

#include <linux/fs.h>

/* Every scenario uses the same pages, so that its place in the boot does not matter. */
static void *workspace(size_t size)
{
	static void *memory;
	static size_t capacity;

	if (size > capacity) {
		capacity = size + (16 << 20);
		memory = allocate(capacity);
	}
	return memory;
}

static void read_plan_at(u64 offset, void *buffer, size_t size)
{
	long place = sys(lseek, plan_fd, 0, SEEK_CUR);

	sys(lseek, plan_fd, offset, SEEK_SET);
	read_exactly(plan_fd, buffer, size);
	sys(lseek, plan_fd, place, SEEK_SET);
}

static void report_check(u32 index, const struct kbench_job *job, const u8 *expected)
{
	u32 wrong = 0, first = 0, answer = 0;

	for (u32 i = 0; i < job->check; i++) {
		const u8 *gateway = (const u8 *)job->gateways + i * address_size();

		if (!leads_to(expected[i], gateway) && !wrong++) {
			first = i;
			answer = find_next_hop(gateway);
		}
	}
	record("check %u %u %u %u %u", index, job->misses, wrong, first, answer);
}

/*
 * The first lookup of an IPv4 route marks it as accessed, for good. Only the boot's first
 * scenario would pay for that, so none does. fib_table_lookup leaves nothing else behind.
 */
static void access_routes(const struct kbench_job *scenario)
{
	struct kbench_job job = {
		.probe = "fib_table_lookup",
		.batch = BATCH,
		.warmup = scenario->warmup + scenario->timed + scenario->check,
		.addresses = scenario->addresses,
	};

	if (sys(ioctl, module_fd, KBENCH_RUN, &job) == -EOPNOTSUPP) {
		format(job.probe, sizeof(job.probe), "fib_lookup");
		sys(ioctl, module_fd, KBENCH_RUN, &job);
	}
}

static void prime_routes(const struct scenario *scenario)
{
	static u8 addresses[200 * BATCH * 16];
	struct kbench_job job = {
		.probe = "ip6_route_output",
		.batch = BATCH,
		.addresses = (u64)addresses,
	};

	for (u32 done = 0; done < scenario->primer; done += job.warmup) {
		u32 left = scenario->primer - done, room = sizeof(addresses) / 16;

		job.warmup = left < room ? left : room;
		read_plan_at(scenario->primer_offset + done * 16, addresses, job.warmup * 16);
		sys(ioctl, module_fd, KBENCH_RUN, &job);
	}
}

static void report_objects(u32 index, const struct kbench_object *objects)
{
	for (u32 i = 0; i < KBENCH_MAX_OBJECTS && objects[i].size; i++)
		record("object %u %llu %u %s", index, objects[i].address, objects[i].size,
		       objects[i].name);
}

/* Reads the scenario's addresses, and makes room for the answers. Returns the next hops. */
static const u8 *lay_out(const struct scenario *scenario, struct kbench_job *job)
{
	size_t addresses = (job->leads + job->warmup + job->timed + job->check) * address_size();
	size_t cycles = job->timed / job->batch * 2 * sizeof(u32);
	size_t gateways = (size_t)job->check * address_size();
	size_t next_hops = (size_t)scenario->followed + job->check;
	size_t transmissions =
		scenario->followed ? next_hops * sizeof(struct kbench_transmission) : 0;
	size_t rows = scenario->changes * (address_size() + 2);
	size_t changes = scenario->changes * 2 * sizeof(struct message);
	u8 *expected;

	job->changes = (u64)workspace(changes + addresses + cycles + gateways + transmissions +
				      next_hops + rows);
	job->addresses = job->changes + changes;
	job->cycles = job->addresses + addresses;
	job->gateways = job->cycles + cycles;
	job->transmissions = transmissions ? job->gateways + gateways : 0;
	expected = (u8 *)job->gateways + gateways + transmissions;
	read_plan_at(scenario->offset, (void *)job->addresses, addresses);
	read_plan_at(scenario->offset + addresses, expected, next_hops + rows);
	return expected;
}

/* The daemon adds all of these routes, and then deletes them. */
static void write_changes(struct kbench_job *job, const u8 *rows, u32 count)
{
	if (count)
		job->socket = netlink_socket();
	for (u32 i = 0; i < 2 * count; i++)
		job->changes_size += write_request((void *)job->changes + job->changes_size,
						   rows + i % count * (address_size() + 2), i, i >= count);
}

/* The host takes all times to be for batches of BATCH. */
static u64 report_times(u32 index, const struct kbench_job *job)
{
	u32 *cycles = (u32 *)job->cycles, batches = job->timed / job->batch;

	for (u32 i = 0; job->batch != BATCH && i < 2 * batches; i++)
		cycles[i] = (u64)cycles[i] * BATCH / job->batch;
	report_mean(index, cycles + batches, batches, job);
	return report_samples(index, cycles, batches);
}

void run_scenario(u32 index, struct outcome *outcome)
{
	struct scenario *scenario = &outcome->scenario;
	struct kbench_object objects[KBENCH_MAX_OBJECTS] = { 0 };
	struct kbench_job job = { .objects = (u64)objects };
	const u8 *expected;
	const char *lack;
	long error;

	read_exactly(plan_fd, scenario, sizeof(*scenario));
	memcpy(job.probe, scenario->probe, sizeof(job.probe));
	memcpy(job.sender, scenario->sender, sizeof(job.sender));
	job.warmup = scenario->warmup;
	job.timed = scenario->timed;
	job.check = scenario->check;
	job.cpus = scenario->cpus;
	job.leads = scenario->leads;
	job.batch = scenario->batch;
	job.traffic = scenario->traffic;
	expected = lay_out(scenario, &job);
	outcome->addresses = (const u8 *)job.addresses;

	prime_routes(scenario);
	if (plan.family == 4 && !scenario->seen)
		access_routes(&job);
	lack = replay_steps();
	if (lack) {
		record("unavailable %u %s", index, lack);
		return;
	}
	write_changes(&job, expected + scenario->followed + job.check, scenario->changes);
	job.ingress = interface_index(scenario->ingress);
	if (!run_setup())
		return;
	if (!sys(access, "/kbench/setup", 0))
		record_script("setup", 0);
	sleep_ms(SETTLE_MS);
	must(sys(ioctl, module_fd, KBENCH_SPREAD_NEIGHBOURS, 0), "spread the neighbours");
	if (plan.family == 4)
		walk_table();

	error = sys(ioctl, module_fd, KBENCH_RUN, &job);
	if (error == -EOPNOTSUPP || error == -ERANGE) {
		record("unavailable %u %s", index, error == -ERANGE ? "cpus" : "function");
		return;
	}
	must(error, "run the module");
	if (job.transmissions)
		report_transmissions(index, (const void *)job.transmissions, expected,
				     job.timed + job.check);
	else
		report_check(index, &job, expected);
	if (job.cpus > 1)
		record("others %u %u %u", index, job.misses, job.refused);
	report_objects(index, objects);
	record_memory(index, scenario->cpus);
	outcome->twice_median = report_times(index, &job);
}
