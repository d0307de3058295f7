// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums up the samples in the guest: a serial port would take seconds to send them all. */
#include "guest.h"

/* A bucket of the histogram holds the values that agree in their first 5 bits. */
#define BUCKET_BITS 5
#define BUCKETS_PER_LINE 8

static void sift_down(u32 *heap, u32 root, u32 count)
{
	u32 value = heap[root];

	for (u32 child; (child = 2 * root + 1) < count; root = child) {
		child += child + 1 < count && heap[child + 1] > heap[child];
		if (heap[child] <= value)
			break;
		heap[root] = heap[child];
	}
	heap[root] = value;
}

static void sort(u32 *values, u32 count)
{
	for (u32 root = count / 2; root--;)
		sift_down(values, root, count);
	while (count > 1) {
		u32 largest = values[0];

		values[0] = values[--count];
		values[count] = largest;
		sift_down(values, 0, count);
	}
}

/* Records twice the median and four times the MAD, which are whole numbers. */
static u64 report_centre(const char *tag, u32 index, u32 *values, u32 count)
{
	long low = (count - 1) / 2, high = low + 1;
	u64 median, mad = 0;

	sort(values, count);
	median = (u64)values[low] + values[count / 2];
	/* The deviations grow outwards from the median, so merging both sides sorts them. */
	for (u32 rank = 0; rank <= count / 2; rank++) {
		u64 below = low >= 0 ? median - 2ULL * values[low] : -1ULL;
		u64 above = high < count ? 2ULL * values[high] - median : -1ULL;
		u64 deviation = below < above ? below : above;

		if (below < above)
			low--;
		else
			high++;
		mad += deviation * ((rank == (count - 1) / 2) + (rank == count / 2));
	}
	record("%s %u %llu %llu", tag, index, median, mad);
	return median;
}

static u32 bucket_start(u32 value)
{
	int spare = 32 - __builtin_clz(value | 1) - BUCKET_BITS;

	return spare > 0 ? value >> spare << spare : value;
}

static void report_histogram(u32 index, const u32 *sorted, u32 count)
{
	for (u32 i = 0; i < count;) {
		char line[BUCKETS_PER_LINE * 24];
		size_t length = 0;

		for (u32 bucket = 0; bucket < BUCKETS_PER_LINE && i < count; bucket++) {
			u32 start = bucket_start(sorted[i]), first = i;

			while (i < count && bucket_start(sorted[i]) == start)
				i++;
			length += format(line + length, sizeof(line) - length, " %u %u", start,
					 i - first);
		}
		record("buckets %u%s", index, line);
	}
}

static u32 percentile(const u32 *sorted, u64 count, u32 percent)
{
	return sorted[(count * percent + 99) / 100 - 1];
}

/*
 * The host may take the CPU for longer than all batches last. So this is the mean of the middle
 * round, which holds any work that comes as often as the rounds do.
 */
void report_mean(u32 index, const u32 *cycles, u32 count, const struct kbench_job *job)
{
	u32 means[ROUNDS], rounds = count < ROUNDS ? count : ROUNDS;

	for (u64 round = 0; round < rounds; round++) {
		u32 from = count * round / rounds, to = count * (round + 1) / rounds;
		u64 sum = 0;

		for (u32 i = from; i < to; i++)
			sum += cycles[i];
		means[round] = (sum + (to - from) / 2) / (to - from);
	}
	sort(means, rounds);
	record("mean %u %u %llu %llu", index, job->timed,
	       (u64)means[(rounds - 1) / 2] + means[rounds / 2], job->deferred);
}

u64 report_samples(u32 index, u32 *cycles, u32 count)
{
	u64 sum = 0, median;

	must(count ? 0 : -EINVAL, "time less than one batch");
	for (u64 round = 0; round < ROUNDS; round++) {
		u32 from = count * round / ROUNDS, to = count * (round + 1) / ROUNDS;

		if (to > from)
			report_centre("round", index, cycles + from, to - from);
	}
	median = report_centre("centre", index, cycles, count);
	for (u32 i = 0; i < count; i++)
		sum += cycles[i];
	record("spread %u %u %llu %u %u %u %u %u", index, count, sum, cycles[0],
	       percentile(cycles, count, 90), percentile(cycles, count, 95),
	       percentile(cycles, count, 99), cycles[count - 1]);
	report_histogram(index, cycles, count);
	return median;
}
