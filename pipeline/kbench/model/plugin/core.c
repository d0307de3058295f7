// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Out-of-order execution. benchmarks/misses.c shows each rule for misses on a real CPU.
 *
 * Instructions start in order, each at its price. A result comes some cycles after its operands,
 * or much later after a miss, and delays only what needs it, through registers or memory. The clock
 * stalls when the window of instructions or the store buffer is full behind a result, at a
 * mispredicted branch that needs one, at a fence, and at the batch's end.
 */
#include <string.h>

#include "model.h"

#define QUEUE_SIZE	4096
#define FORWARD_BITS	16
#define LOAD_CYCLES	4

/* Results that come later than all before them. Only those can hold anything up. */
struct queue {
	struct result {
		uint64_t position, end;
		uint64_t *events;	/* of the site that the stall is charged to */
		enum event cause;	/* STALLS or CHAIN_CYCLES */
	} results[QUEUE_SIZE];
	unsigned int head, tail;
	uint64_t position;	/* instructions, or stores, so far */
	uint64_t end;		/* of the last result */
	unsigned int size, usable;
};

static struct queue window, stores;

/* Stores that have not reached the cache, by their word of 8 bytes. */
static struct buffered {
	uint64_t word, ready, leaves;
	uint8_t bytes;
} buffered[1u << FORWARD_BITS];

static uint64_t registers[REGISTERS];	/* when each has its value */
static uint64_t divider_free, atomics_free;
static uint64_t batch_start;
static uint32_t batches;

/* When the running instruction has its address and its value. */
static uint64_t address_ready, value_ready;

bool core_configure(const char *name, unsigned int size)
{
	if (!strcmp(name, "window"))
		window.size = size;
	else if (!strcmp(name, "stores"))
		stores.size = size;
	else
		return false;
	return true;
}

bool core_configured(void)
{
	return window.size && stores.size;
}

void core_reset(void)
{
	batches = 0;
}

static void wait_for(struct queue *queue, uint64_t time)
{
	for (; queue->head != queue->tail; queue->head++) {
		const struct result *result = &queue->results[queue->head % QUEUE_SIZE];
		uint64_t until = result->end < time ? result->end : time;

		if (until > ledger.now) {
			uint64_t unit = result->cause == STALLS ? 1 : ledger.costs[CHAIN_CYCLES];
			uint64_t count = (until - ledger.now + unit - 1) / unit;

			result->events[result->cause] += count;
			ledger.now += count * unit;
		}
		if (result->end > ledger.now)
			return;
	}
}

static void take_place(struct queue *queue)
{
	queue->position++;
	while (queue->head != queue->tail) {
		const struct result *oldest = &queue->results[queue->head % QUEUE_SIZE];

		if (queue->position - oldest->position < queue->usable)
			return;
		wait_for(queue, oldest->end);
	}
}

static void expect(struct queue *queue, uint64_t end, enum event cause)
{
	if (end <= later(queue->end, ledger.now))
		return;
	if (queue->tail - queue->head == QUEUE_SIZE)
		wait_for(queue, queue->results[queue->head % QUEUE_SIZE].end);
	queue->results[queue->tail++ % QUEUE_SIZE] =
		(struct result){ queue->position, end, ledger.events, cause };
	queue->end = end;
}

/*
 * How much of its window a CPU can use depends on the mix of instructions: from a third of it to
 * all. Batches go through that range evenly, so that one instruction more never costs a whole miss.
 */
static void empty(struct queue *queue, uint32_t fraction)
{
	unsigned int least = (queue->size + 2) / 3;

	queue->usable = least + ((uint64_t)(queue->size - least + 1) * fraction >> 32);
	queue->head = queue->tail;
	ledger.now = later(ledger.now, queue->end);
}

void core_next_batch(void)
{
	batches++;
}

void core_begin_window(void)
{
	uint32_t fraction = batches * 0x9e3779b9u;

	empty(&window, fraction);
	empty(&stores, fraction);
	batch_start = ledger.now;
}

/* The guest reads its clock after a fence, which waits for loads but not for stores. */
uint64_t core_end_window(void)
{
	wait_for(&window, window.end);
	return ledger.now - batch_start;
}

static uint64_t when_ready(uint32_t set)
{
	uint64_t time = 0;

	for (; set; set &= set - 1)
		time = later(time, registers[__builtin_ctz(set)]);
	return time;
}

void core_start(const struct instruction *instruction)
{
	take_place(&window);
	book(INSTRUCTIONS, 1);
	address_ready = later(when_ready(instruction->operands.address), ledger.now);
	value_ready = later(when_ready(instruction->operands.reads), ledger.now);
	switch (instruction->kind) {
	case ATOMIC:	/* ends after all stores before it, but later loads go ahead */
		value_ready = later(value_ready, stores.end);
		break;
	case FENCE:
		wait_for(&window, window.end);
		/* fall through */
	case SLOW:
	case REPEAT:
		book(SLOW_INSTRUCTIONS, 1);
		break;
	default:
		break;
	}
}

/* A unit does one at a time. An instruction that waits for its operands does not block it. */
static void occupy(uint64_t *unit_free, enum event event)
{
	uint64_t price = count_event(event);

	*unit_free = later(*unit_free, ledger.now) + price;
	value_ready = later(value_ready + price, *unit_free);
	expect(&window, value_ready, STALLS);
}

void core_finish(const struct instruction *instruction)
{
	if (instruction->kind == DIVISION)
		occupy(&divider_free, DIVISIONS);
	else if (instruction->kind == ATOMIC)
		occupy(&atomics_free, ATOMICS);
	else if (instruction->operands.writes)
		value_ready += instruction->latency * ledger.costs[CHAIN_CYCLES];
	expect(&window, value_ready, CHAIN_CYCLES);
	for (uint32_t set = instruction->operands.writes; set; set &= set - 1)
		registers[__builtin_ctz(set)] = value_ready;
}

/* Call this after the branch has finished, and before the penalty is booked. */
void core_mispredict(void)
{
	wait_for(&window, value_ready);
}

static struct buffered *place_of(uint64_t word)
{
	return &buffered[word * 0x9e3779b97f4a7c15ull >> (64 - FORWARD_BITS)];
}

static void load(uint64_t word, uint8_t bytes, uint64_t arrives, unsigned int cycles)
{
	const struct buffered *store = place_of(word);
	bool missed;

	if (store->word == word && store->leaves > ledger.now && store->bytes & bytes)
		arrives = later(store->ready, bytes & ~store->bytes ? arrives : address_ready);
	missed = arrives > later(address_ready, ledger.now);
	arrives += cycles * ledger.costs[CHAIN_CYCLES];
	expect(&window, arrives, missed ? STALLS : CHAIN_CYCLES);
	value_ready = later(value_ready, arrives);
}

static void store(uint64_t word, uint8_t bytes, uint64_t arrives)
{
	struct buffered *entry = place_of(word);
	uint64_t leaves;

	expect(&stores, arrives, STALLS);
	leaves = later(window.end, stores.end);
	if (leaves <= ledger.now)
		return;
	if (entry->word != word || entry->leaves <= ledger.now || !(entry->bytes & ~bytes))
		*entry = (struct buffered){ .word = word };
	entry->bytes |= bytes;
	entry->ready = later(entry->ready, value_ready);
	entry->leaves = leaves;
}

void core_access(const struct instruction *instruction, uint64_t address, unsigned int size,
		 bool is_store)
{
	uint8_t bytes = (size < 8 ? (1u << size) - 1 : 0xff) << address % 8;
	uint64_t arrives;

	/* A string instruction takes a place for each word that it moves. */
	if (instruction->kind == REPEAT && address % 8 == 0)
		take_place(&window);
	if (is_store && (instruction->kind != REPEAT || address % 8 == 0))
		take_place(&stores);
	book(ACCESSES, 1);
	arrives = later(address_ready, ledger.now);
	if (!instruction->on_stack)
		arrives = memory_access(address, arrives);
	if (is_store)
		store(address / 8, bytes, arrives);
	else
		load(address / 8, bytes, arrives,
		     instruction->on_stack ? 0 : LOAD_CYCLES + instruction->operands.scaled);
}
