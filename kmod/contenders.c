// SPDX-License-Identifier: GPL-2.0-or-later
/* The contending threads: while the first CPU is timed, the others run its probe. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#include "probe.h"

/* Each thread has pages of its own, so that kbench adds no sharing to the kernel's. */
struct contender {
	struct kbench_slot slots[KBENCH_MAX_BATCH];
	union kbench_address destinations[KBENCH_MAX_BATCH];
	unsigned int count;
	struct kbench_batch batch;
	struct task_struct *thread;
	struct contender *next;
	atomic_t passes_left;	/* negative for no end */
	atomic_t misses;
};

static struct contender *contenders;

static int run_contender(void *data)
{
	struct contender *contender = data;
	struct kbench_batch *batch = &contender->batch;
	unsigned int i, size = kbench_address_size(batch->probe);

	while (!kthread_should_stop()) {
		int left = atomic_read(&contender->passes_left);

		if (!left) {
			msleep(1);
			continue;
		}
		for (i = 0; i + batch->count <= contender->count; i += batch->count) {
			batch->destinations = (const u8 *)contender->destinations + i * size;
			if (!kbench_time_in(contender->slots, batch))
				atomic_add(batch->misses, &contender->misses);
		}
		if (left > 0)
			atomic_dec(&contender->passes_left);
	}
	return 0;
}

static int start_contender(unsigned int cpu, const struct kbench_batch *batch, unsigned int count)
{
	struct contender *contender = vmalloc(sizeof(*contender));
	struct task_struct *thread;

	if (!contender)
		return -ENOMEM;
	memset(contender, 0, sizeof(*contender));
	memcpy(contender->destinations, batch->destinations,
	       count * kbench_address_size(batch->probe));
	contender->count = count;
	atomic_set(&contender->passes_left, 1);
	contender->batch = *batch;
	thread = kthread_create(run_contender, contender, "kbench/%u", cpu);
	if (IS_ERR(thread)) {
		vfree(contender);
		return PTR_ERR(thread);
	}
	contender->thread = thread;
	contender->next = contenders;
	contenders = contender;
	kthread_bind(thread, cpu);
	wake_up_process(thread);
	return 0;
}

int kbench_take_cpus(unsigned int cpus)
{
	while (cpus--)
		if (!cpu_online(cpus))
			return -ERANGE;
	return set_cpus_allowed_ptr(current, cpumask_of(0));
}

int kbench_start_contenders(unsigned int threads, const struct kbench_batch *batch,
			    unsigned int count)
{
	unsigned int cpu;
	int error = 0;

	if (threads && !batch->probe->operations->time_in)
		return -EINVAL;
	for (cpu = 1; cpu <= threads && !error; cpu++)
		error = start_contender(cpu, batch, count);
	kbench_await_contenders();
	return error;
}

void kbench_allow_passes(int count)
{
	struct contender *contender;

	for (contender = contenders; contender; contender = contender->next)
		atomic_set(&contender->passes_left, count);
}

void kbench_await_contenders(void)
{
	struct contender *contender;

	for (contender = contenders; contender; contender = contender->next)
		while (atomic_read(&contender->passes_left) > 0)
			msleep(1);
}

unsigned int kbench_stop_contenders(void)
{
	unsigned int misses = 0;

	while (contenders) {
		struct contender *contender = contenders;

		kthread_stop(contender->thread);
		misses += atomic_read(&contender->misses);
		contenders = contender->next;
		vfree(contender);
	}
	return misses;
}
