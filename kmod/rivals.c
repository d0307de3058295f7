// SPDX-License-Identifier: GPL-2.0-or-later
/* The contending threads, or rivals: while the first CPU is timed, the others run its probe. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#include "probe.h"

/* Each thread has pages of its own, so that kbench adds no sharing to the kernel's. */
struct rival {
	struct kbench_slot slots[KBENCH_MAX_BATCH];
	union kbench_address destinations[KBENCH_MAX_BATCH];
	unsigned int count;
	struct kbench_batch batch;
	struct task_struct *thread;
	struct rival *next;
	atomic_t passes, misses;
};

static struct rival *rivals;
static struct kbench_object objects[KBENCH_MAX_OBJECTS];

static int run_rival(void *data)
{
	struct rival *rival = data;
	struct kbench_batch *batch = &rival->batch;
	unsigned int i, size = kbench_address_size(batch->probe);

	while (!kthread_should_stop()) {
		for (i = 0; i + batch->count <= rival->count; i += batch->count) {
			batch->destinations = (const u8 *)rival->destinations + i * size;
			if (!kbench_time_in(rival->slots, batch))
				atomic_add(batch->misses, &rival->misses);
		}
		atomic_inc(&rival->passes);
	}
	return 0;
}

static int start_rival(unsigned int cpu, const struct kbench_batch *batch, unsigned int count)
{
	struct rival *rival = vmalloc(sizeof(*rival));
	struct task_struct *thread;

	if (!rival)
		return -ENOMEM;
	memset(rival, 0, sizeof(*rival));
	memcpy(rival->destinations, batch->destinations, count * kbench_address_size(batch->probe));
	rival->count = count;
	rival->batch = *batch;
	thread = kthread_create(run_rival, rival, "kbench/%u", cpu);
	if (IS_ERR(thread)) {
		vfree(rival);
		return PTR_ERR(thread);
	}
	rival->thread = thread;
	rival->next = rivals;
	rivals = rival;
	kthread_bind(thread, cpu);
	wake_up_process(thread);
	return 0;
}

int kbench_start_rivals(unsigned int cpus, const struct kbench_batch *batch, unsigned int count)
{
	unsigned int cpu;
	int error;

	if (!batch->probe->operations->time_in)
		return -EINVAL;
	for (cpu = 0; cpu < cpus; cpu++)
		if (cpu >= nr_cpu_ids || !cpu_online(cpu))
			return -ERANGE;
	memset(objects, 0, sizeof(objects));
	error = set_cpus_allowed_ptr(current, cpumask_of(0));
	for (cpu = 1; cpu < cpus && !error; cpu++)
		error = start_rival(cpu, batch, count);
	kbench_await_rivals();
	return error;
}

/* The first pass to end may have begun before the call. */
void kbench_await_rivals(void)
{
	struct rival *rival;

	for (rival = rivals; rival; rival = rival->next) {
		unsigned int before = atomic_read(&rival->passes);

		while (atomic_read(&rival->passes) - before < 2)
			msleep(1);
	}
}

unsigned int kbench_stop_rivals(void)
{
	unsigned int misses = 0;

	while (rivals) {
		struct rival *rival = rivals;

		kthread_stop(rival->thread);
		misses += atomic_read(&rival->misses);
		rivals = rival->next;
		vfree(rival);
	}
	return misses;
}

void kbench_name_object(const void *address, unsigned int size, const char *name)
{
	struct kbench_object *object;

	for (object = objects; object != objects + ARRAY_SIZE(objects); object++) {
		if (!object->size || object->address == (unsigned long)address) {
			object->address = (unsigned long)address;
			object->size = size;
			snprintf(object->name, sizeof(object->name), "%s", name);
			return;
		}
	}
}

const struct kbench_object *kbench_objects(void)
{
	return objects;
}
