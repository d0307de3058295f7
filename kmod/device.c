// SPDX-License-Identifier: GPL-2.0-or-later
/* The module's entry points, and /dev/kbench. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/uaccess.h>

#include "kbench.h"

static long kbench_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct kbench_info info = { 0 };
	u32 offset;

	switch (command) {
	case KBENCH_RUN:
		return kbench_run(user_pointer(argument));
	case KBENCH_INJECT:
		return kbench_inject(user_pointer(argument));
	case KBENCH_INFO:
		/* /sys/module would tell, but only with KALLSYMS. */
		asm("movl $kbench_ioctl - .text, %0" : "=r"(offset));
		info.text = (unsigned long)kbench_ioctl - offset;
		info.tick_ns = NSEC_PER_SEC / HZ;
		kbench_fib6_depth(&info);
		return copy_to_user(user_pointer(argument), &info, sizeof(info)) ? -EFAULT : 0;
	case KBENCH_HOST_TSC:
		return kbench_host_tsc_khz();
	case KBENCH_HOST_CPU_TIME:
		return kbench_host_cpu_ns();
	case KBENCH_ONLINE_CPUS:
		return num_online_cpus();
	case KBENCH_SPARE_PERCPU:
		return kbench_spare_percpu();
	case KBENCH_FILL_PERCPU:
		return kbench_fill_percpu();
	case KBENCH_SPREAD_NEIGHBOURS:
		kbench_spread_neighbours();
		return 0;
	case KBENCH_WAIT_FOR_RCU:
		synchronize_rcu();
		return 0;
	default:
		return -ENOTTY;
	}
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = kbench_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kbench",
	.fops = &operations,
	.mode = 0600,
};

static int __init kbench_init(void)
{
	int error = misc_register(&device);

	if (error)
		return error;
	error = kbench_sysfs_add();
	if (error)
		misc_deregister(&device);
	return error;
}

static void __exit kbench_exit(void)
{
	kbench_stop();
	kbench_sysfs_remove();
	misc_deregister(&device);
	kbench_release_percpu();
}

module_init(kbench_init);
module_exit(kbench_exit);
MODULE_DESCRIPTION("Times IPv4 and IPv6 route lookups");
MODULE_LICENSE("GPL");
