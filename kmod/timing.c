// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a probe in the table, and runs it one batch at a time. */
#include <linux/mutex.h>
#include <linux/sched.h>

#include "probe.h"

struct kbench_slot kbench_slots[KBENCH_MAX_BATCH] ____cacheline_aligned;

static DEFINE_MUTEX(running);
static bool stopping;

#define PROBE(name, family, ...) { #name, family, &name##_operations },
static const struct kbench_probe probes[] = {
#include "probes/table.h"
};

const struct kbench_probe *kbench_find_probe(const char *name)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(probes[i].name, name))
			return &probes[i];
	return NULL;
}

const struct kbench_probe *kbench_default_probe(unsigned int family)
{
	const struct kbench_probe *probe = probes;

	while (probe->family != family)
		probe++;
	return probe;
}

int kbench_begin(const struct kbench_probe *probe, const struct kbench_key *key, unsigned int count)
{
	const struct kbench_operations *operations = probe->operations;
	int error;

	if (!operations->time && !operations->time_in)
		return -EOPNOTSUPP;
	if (mutex_lock_interruptible(&running))
		return -EINTR;
	error = operations->begin ? operations->begin(key, count) : 0;
	if (error)
		mutex_unlock(&running);
	return error;
}

void kbench_end(const struct kbench_probe *probe)
{
	if (probe->operations->end)
		probe->operations->end();
	mutex_unlock(&running);
}

/* Ends any run at its next batch, so that rmmod need not wait for it. */
void kbench_stop(void)
{
	stopping = true;
}

/* Returns under rcu_read_lock(), which keeps the results valid. */
static u64 operate(struct kbench_slot *slots, struct kbench_batch *batch)
{
	const struct kbench_operations *operations = batch->probe->operations;
	unsigned long interrupts;
	u64 cycles;

	if (operations->polls) {
		if (batch->held)
			local_bh_enable();
		cycles = operations->time(batch->count);
		if (batch->held)
			local_bh_disable();
		rcu_read_lock();
		return cycles;
	}

	/* With softirqs on, a _bh unlock inside a lookup would run those that are pending. */
	rcu_read_lock();
	local_bh_disable();
	hold_interrupts(interrupts);
	cycles = operations->time ? operations->time(batch->count) :
				    operations->time_in(slots, batch->count);
	release_interrupts(interrupts);
	local_bh_enable();
	if (batch->held)
		batch->deferred += kbench_run_softirqs();
	return cycles;
}

static void check(struct kbench_slot *slots, struct kbench_batch *batch)
{
	const struct kbench_operations *operations = batch->probe->operations;
	unsigned int i, size = kbench_address_size(batch->probe);

	batch->misses = 0;
	batch->error = 0;
	for (i = 0; i < batch->count; i++) {
		int error = operations->check(&slots[i],
					      batch->gateways ? batch->gateways + i * size : NULL);

		if (error) {
			batch->misses++;
			batch->error = error;
		}
	}
	batch->transmissions = operations->transmissions ? operations->transmissions() : NULL;
}

static noinline u64 release_results(struct kbench_slot *slots, const struct kbench_batch *batch)
{
	void (*release)(struct kbench_slot *) = batch->probe->operations->release;
	struct kbench_slot *slot, *end = slots + batch->count;
	u64 start = kbench_read_tsc();

	if (batch->counted)
		kbench_mark(MARK_RELEASE);
	for (slot = slots; slot != end; slot++)
		release(slot);
	if (batch->counted)
		kbench_mark(MARK_END);
	return kbench_read_tsc() - start;
}

int kbench_time_in(struct kbench_slot *slots, struct kbench_batch *batch)
{
	const struct kbench_operations *operations = batch->probe->operations;
	unsigned int i, size = kbench_address_size(batch->probe);
	u64 cycles;

	if (batch->held)
		batch->deferred += kbench_run_deferred();
	else
		cond_resched();
	if (stopping || test_thread_flag(TIF_SIGPENDING))
		return -EINTR;

	if (batch->gateways)
		memset(batch->gateways, 0, batch->count * size);
	for (i = 0; i < batch->count; i++, batch->key.serial++) {
		memset(&slots[i].flow, 0, sizeof(slots[i].flow));
		operations->fill(&slots[i], &batch->key, batch->destinations + i * size);
	}

	cycles = operate(slots, batch);
	batch->cycles = min_t(u64, cycles, UINT_MAX);
	check(slots, batch);
	if (operations->release)
		cycles += release_results(slots, batch);
	rcu_read_unlock();
	batch->whole_cycles = min_t(u64, cycles, UINT_MAX);
	return 0;
}

int kbench_time(struct kbench_batch *batch)
{
	return kbench_time_in(kbench_slots, batch);
}

void kbench_signal(int mark)
{
	unsigned long interrupts;

	local_irq_save(interrupts);
	if (mark == MARK_PREPARE)
		kbench_mark(MARK_PREPARE);
	else if (mark == MARK_TIMED)
		kbench_mark(MARK_TIMED);
	else if (mark == MARK_LEAD)
		kbench_mark(MARK_LEAD);
	else
		kbench_mark(MARK_DONE);
	local_irq_restore(interrupts);
}
