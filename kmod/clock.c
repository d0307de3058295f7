// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the host knows better. A KVM guest's own estimate of the TSC's rate comes from an emulated
 * PIT, and on a nested or busy host it is wrong or missing. User-Mode Linux counts CPU time in ticks.
 */
#include <linux/gfp.h>
#include <linux/io.h>
#include <linux/preempt.h>
#include <linux/string.h>

#include "kbench.h"

#ifdef CONFIG_UML
u32 kbench_host_tsc_khz(void)
{
	return 0;
}

#define HOST_CLOCK_GETTIME	228
#define HOST_THREAD_CPU_CLOCK	3

/* This code runs in a process of the host, so its system call goes there. */
long kbench_host_cpu_ns(void)
{
	long time[2], result = HOST_CLOCK_GETTIME;

	asm volatile("syscall" : "+a"(result) : "D"(HOST_THREAD_CPU_CLOCK), "S"(time)
		     : "rcx", "r11", "memory");
	return result ? 0 : time[0] * 1000000000 + time[1];
}
#else

long kbench_host_cpu_ns(void)
{
	return 0;
}

#define KVM_SIGNATURE_LEAF	0x40000000
#define KVM_FEATURES_LEAF	0x40000001
#define KVM_HAS_CLOCK		(1 << 3)
#define KVM_CLOCK_MSR		0x4b564d01
#define KVM_CLOCK_ENABLED	1

/* What the host writes. ns = (cycles << shift) * multiplier >> 32 */
struct kvm_clock {
	u32 version;
	u32 unused[5];
	u32 multiplier;
	s8 shift;
};

/* The kernel's own accessors have had several names and headers. */
static void read_cpuid(u32 leaf, u32 words[4])
{
	asm volatile("cpuid" : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3])
		     : "a"(leaf), "c"(0));
}

static bool has_kvm_clock(void)
{
	u32 signature[4], features[4];

	read_cpuid(KVM_SIGNATURE_LEAF, signature);
	read_cpuid(KVM_FEATURES_LEAF, features);
	return !memcmp(&signature[1], "KVMKVMKVM", 9) && features[0] & KVM_HAS_CLOCK;
}

static u64 clock_address(void)
{
	u32 low, high;

	asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(KVM_CLOCK_MSR));
	return (u64)high << 32 | low;
}

static void set_clock_address(u64 value)
{
	asm volatile("wrmsr" : : "a"((u32)value), "d"((u32)(value >> 32)), "c"(KVM_CLOCK_MSR)
		     : "memory");
}

static u32 rate_khz(const struct kvm_clock *shared)
{
	struct kvm_clock clock;
	u64 khz;

	do {
		u32 version = shared->version;

		barrier();
		clock = *shared;
		barrier();
		clock.version = version;
	} while (clock.version & 1 || clock.version != shared->version);
	if (!clock.multiplier)
		return 0;
	khz = (1000000ULL << 32) / clock.multiplier;
	return clock.shift < 0 ? khz << -clock.shift : khz >> clock.shift;
}

u32 kbench_host_tsc_khz(void)
{
	unsigned long page;
	u64 address;
	u32 khz;

	if (!has_kvm_clock())
		return 0;
	page = get_zeroed_page(GFP_KERNEL);
	if (!page)
		return 0;

	preempt_disable();
	address = clock_address();
	if (address & KVM_CLOCK_ENABLED) {
		/* The kernel keeps its time by it, so it must stay where it is. */
		khz = rate_khz(phys_to_virt(address - KVM_CLOCK_ENABLED));
	} else {
		/* The host has filled the page by the time the guest runs again. */
		set_clock_address(virt_to_phys((void *)page) | KVM_CLOCK_ENABLED);
		khz = rate_khz((void *)page);
		set_clock_address(0);
	}
	preempt_enable();
	free_page(page);
	return khz;
}
#endif
