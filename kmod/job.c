// SPDX-License-Identifier: GPL-2.0-or-later
/* Carries out a job of init's: the warm-up, the timed operations, and the check. */
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "probe.h"

/* Static, so that every job uses the same addresses. kbench_begin() guards them. */
static union kbench_address destinations[KBENCH_MAX_BATCH], gateways[KBENCH_MAX_BATCH];

/* What the timed batches read and write. They run with softirqs off, so it cannot be init's. */
struct stage {
	u8 *timed, *leads, *changes;
	u32 *cycles;
	struct kbench_transmission *transmissions;
};

static int read_addresses(void *to, const struct kbench_job *job, const struct kbench_batch *batch,
			  u64 index, u64 count)
{
	unsigned int size = kbench_address_size(batch->probe);

	return copy_from_user(to, user_pointer(job->addresses + index * size), count * size) ?
	       -EFAULT : 0;
}

static int write_user(u64 address, const void *from, size_t size)
{
	return address && copy_to_user(user_pointer(address), from, size) ? -EFAULT : 0;
}

static int run_untimed(const struct kbench_job *job, struct kbench_batch *batch, u64 index)
{
	if (batch->count > KBENCH_MAX_BATCH)
		return -EINVAL;
	batch->destinations = destinations;
	return read_addresses(destinations, job, batch, index, batch->count) ?: kbench_time(batch);
}

/* The check runs through the very instructions that were timed. */
static int run_check(const struct kbench_job *job, struct kbench_batch *batch)
{
	size_t size = kbench_address_size(batch->probe), each = sizeof(*batch->transmissions);
	int error = 0;
	u64 i;

	batch->gateways = gateways;
	batch->count = job->timed ? 1 : job->batch;
	for (i = 0; i + batch->count <= job->check && !error; i += batch->count) {
		error = run_untimed(job, batch, i + job->warmup + job->timed) ?:
			write_user(job->gateways + i * size, gateways, batch->count * size);
		if (!error && job->transmissions && batch->transmissions)
			error = write_user(job->transmissions + (job->timed + i) * each,
					   batch->transmissions, batch->count * each);
	}
	return error;
}

static int warm_up(const struct kbench_job *job, struct kbench_batch *batch)
{
	int error = 0;
	u64 i;

	for (i = 0; i + job->batch <= job->warmup && !error; i += job->batch)
		error = run_untimed(job, batch, i);
	return error;
}

static int time_batch(struct kbench_job *job, struct kbench_batch *batch, struct stage *stage, u32 i)
{
	size_t at = (size_t)i * kbench_address_size(batch->probe);
	int error = 0;

	if (i % KBENCH_CHANGE_EVERY < job->batch) {
		batch->deferred += kbench_await_change();
		kbench_ask_for_change();
	}
	if (job->leads) {
		kbench_signal(MARK_LEAD);
		batch->destinations = stage->leads + at;
		error = kbench_time(batch);
	}
	batch->destinations = stage->timed + at;
	batch->counted = true;
	error = error ?: kbench_time(batch);
	batch->counted = false;
	if (error)
		return error;

	stage->cycles[i / job->batch] = batch->cycles;
	stage->cycles[(job->timed + i) / job->batch] = batch->whole_cycles;
	if (batch->transmissions)
		memcpy(stage->transmissions + i, batch->transmissions,
		       batch->count * sizeof(*batch->transmissions));
	job->misses += batch->misses;
	return 0;
}

static int time_batches(struct kbench_job *job, struct kbench_batch *batch, struct stage *stage)
{
	int error = 0;
	u32 i;

	kbench_hold_deferred();
	batch->held = true;
	kbench_signal(MARK_TIMED);
	for (i = 0; i < job->timed && !error; i += job->batch)
		error = time_batch(job, batch, stage, i);
	/* So each makes at least one whole pass while the first CPU is timed. */
	kbench_allow_passes(1);
	job->deferred = batch->deferred + kbench_await_change();
	job->deferred += kbench_finish_deferred();
	batch->held = false;
	kbench_await_contenders();
	kbench_signal(MARK_DONE);
	return error;
}

static int start_other_cpus(struct kbench_job *job, struct kbench_batch *batch, struct stage *stage)
{
	unsigned int last = job->cpus - 1;
	int error;

	if (job->changes_size && (job->cpus <= 1 || !batch->probe->operations->transmissions))
		return -EINVAL;
	if (job->cpus <= 1)
		return 0;
	batch->destinations = stage->timed;
	error = kbench_take_cpus(job->cpus) ?:
		kbench_start_contenders(last - !!job->changes_size, batch,
					min_t(u32, job->timed, KBENCH_MAX_BATCH));
	if (error || !job->changes_size)
		return error;
	return kbench_start_changes(last, job->socket, stage->changes, job->changes_size);
}

static int run_staged(struct kbench_job *job, struct kbench_batch *batch, struct stage *stage)
{
	u64 leads = (u64)job->warmup + job->timed + job->check;
	int error;

	if (copy_from_user(stage->changes, user_pointer(job->changes), job->changes_size))
		return -EFAULT;
	error = read_addresses(stage->timed, job, batch, job->warmup, job->timed) ?:
		read_addresses(stage->leads, job, batch, leads, job->leads) ?:
		start_other_cpus(job, batch, stage);
	if (!error) {
		kbench_allow_passes(-1);
		kbench_signal(MARK_PREPARE);
		error = warm_up(job, batch) ?: time_batches(job, batch, stage);
	}
	job->misses += kbench_stop_contenders();
	job->refused = kbench_stop_changes();
	return error ?: write_user(job->cycles, stage->cycles,
				   2 * sizeof(u32) * (job->timed / job->batch)) ?:
	       write_user(job->transmissions, stage->transmissions,
			  batch->transmissions ? job->timed * sizeof(*stage->transmissions) : 0);
}

static int run_timed(struct kbench_job *job, struct kbench_batch *batch)
{
	size_t addresses = (size_t)job->timed * kbench_address_size(batch->probe);
	size_t cycles = 2 * sizeof(u32) * (job->timed / job->batch);
	size_t transmissions = batch->probe->operations->transmissions ? job->timed : 0;
	struct stage stage;
	int error;

	if (job->timed % job->batch || (job->leads && job->leads != job->timed))
		return -EINVAL;
	stage.transmissions = vmalloc(transmissions * sizeof(*stage.transmissions) + cycles +
				      addresses * (job->leads ? 2 : 1) + job->changes_size);
	if (!stage.transmissions)
		return -ENOMEM;
	stage.cycles = (void *)(stage.transmissions + transmissions);
	stage.timed = (u8 *)stage.cycles + cycles;
	stage.leads = stage.timed + addresses;
	stage.changes = stage.leads + (job->leads ? addresses : 0);
	error = run_staged(job, batch, &stage);
	vfree(stage.transmissions);
	return error;
}

static int run_job(struct kbench_job *job, struct kbench_batch *batch)
{
	int error;

	job->misses = 0;
	kbench_forget_objects();
	error = (job->timed ? run_timed(job, batch) : warm_up(job, batch)) ?: run_check(job, batch);
	if (error || job->cpus <= 1)
		return error;
	return write_user(job->objects, kbench_objects(),
			  KBENCH_MAX_OBJECTS * sizeof(struct kbench_object));
}

long kbench_run(void __user *argument)
{
	struct kbench_batch batch = {};
	struct kbench_job job;
	int error;

	if (copy_from_user(&job, argument, sizeof(job)))
		return -EFAULT;
	if (job.probe[KBENCH_NAME_SIZE - 1] || !job.batch || job.batch > KBENCH_MAX_BATCH)
		return -EINVAL;
	if (job.cpus > min_t(u32, nr_cpu_ids, KBENCH_MAX_CPUS))
		return -ERANGE;
	batch.probe = kbench_find_probe(job.probe);
	if (!batch.probe)
		return -ENOENT;
	batch.count = job.batch;
	batch.key.ingress = job.ingress;
	batch.key.traffic = job.traffic;
	batch.key.cpus = job.cpus;
	memcpy(&batch.key.sender, job.sender, sizeof(batch.key.sender));
	error = kbench_begin(batch.probe, &batch.key, job.batch);
	if (error)
		return error;
	error = run_job(&job, &batch);
	kbench_end(batch.probe);
	if (!error && copy_to_user(argument, &job, sizeof(job)))
		return -EFAULT;
	return error;
}
