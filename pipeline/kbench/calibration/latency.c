// SPDX-License-Identifier: GPL-2.0-or-later
/* Times single events on this CPU, and prints each in ns as "NAME BYTES NS". */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define STEPS 200000
#define REPEATS 7
#define SMALLEST (8ul << 10)
#define HUGE_PAGE (2ul << 20)

struct line {
	struct line *next;
} __attribute__((aligned(64)));

static struct line *place;
static unsigned char coins[STEPS];

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double step_ns(void (*steps)(void))
{
	double times[REPEATS];

	for (int i = 0; i < REPEATS; i++) {
		double start = now_ns();

		steps();
		times[i] = (now_ns() - start) / STEPS;
	}
	qsort(times, REPEATS, sizeof(*times), compare);
	return times[REPEATS / 2];
}

static void chase(void)
{
	struct line *line = place;

	for (int i = 0; i < STEPS; i++)
		line = *(struct line *volatile *)&line->next;
	place = line;
}

/* Times one dependent load in a working set of that size. */
static double load_ns(size_t bytes, int pages)
{
	void *memory = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct line *lines = (void *)(((size_t)memory + HUGE_PAGE - 1) & -HUGE_PAGE);
	double ns;

	if (memory == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	madvise(memory, bytes + HUGE_PAGE, pages);
	/* Each line goes in after a random earlier one, which gives one random cycle. */
	place = lines[0].next = lines;
	for (size_t i = 1; i < bytes / sizeof(*lines); i++) {
		struct line *before = &lines[random() % i];

		lines[i].next = before->next;
		before->next = &lines[i];
	}
	ns = step_ns(chase);
	munmap(memory, bytes + HUGE_PAGE);
	return ns;
}

static void add_atomically(void)
{
	static int counter;

	for (int i = 0; i < STEPS; i++)
		__atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
}

/* Each division needs the one before. Its quotient has 32 bits: larger ones take longer. */
static void divide(void)
{
	unsigned long value = 1, by = 1000003;

	asm volatile("" : "+r"(by));
	for (int i = 0; i < STEPS; i++)
		value = (value | 1ul << 51) / by;
	asm volatile("" : : "r"(value));
}

static void branch(void)
{
	for (int i = 0; i < STEPS; i++)
		if (coins[i])
			asm volatile("nop");
}

/* Half of all tosses are mispredicted. */
static double mispredict_ns(void)
{
	double predicted = step_ns(branch);

	for (int i = 0; i < STEPS; i++)
		coins[i] = random() >> 9 & 1;
	return 2 * (step_ns(branch) - predicted);
}

int main(int argc, char **argv)
{
	size_t largest = strtoul(argv[argc - 1], NULL, 10);

	/* Huge pages keep misses of the TLB out of the caches' times. */
	for (size_t bytes = SMALLEST; bytes <= largest; bytes *= 2)
		printf("load %zu %.2f\n", bytes, load_ns(bytes, MADV_HUGEPAGE));
	printf("small_pages %zu %.2f\n", largest, load_ns(largest, MADV_NOHUGEPAGE));
	printf("atomic 0 %.2f\n", step_ns(add_atomically));
	printf("division 0 %.2f\n", step_ns(divide));
	printf("mispredict 0 %.2f\n", mispredict_ns());
	return 0;
}
