// SPDX-License-Identifier: GPL-2.0-or-later
/* Two eBPF programs, assembled here so that nobody needs clang. They share one array. */
#include "tracer.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <linux/utsname.h>

/* The guest has one CPU, and its lookups do not nest: one cell holds the time of entry. */
#define BUCKETS 65
#define ENTERED BUCKETS

struct cell {
	u64 calls, ns;
};

enum { R0, R1, R2, R6 = 6, R7, FRAME = 10 };

#define OP(code, to, from, offset, value) ((struct bpf_insn){ code, to, from, offset, value })
#define ALU(op, to, from) OP(BPF_ALU64 | BPF_##op | BPF_X, to, from, 0, 0)
#define ALU_K(op, to, value) OP(BPF_ALU64 | BPF_##op | BPF_K, to, 0, 0, value)
#define SKIP_IF(test, reg, count) OP(BPF_JMP | BPF_##test | BPF_K, reg, 0, count, 0)
#define CALL(helper) OP(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define RETURN ALU_K(MOV, R0, 0), OP(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
/* On a field of the cell that R0 points to. */
#define FIELD(code, to, from, name) OP(code | BPF_DW, to, from, offsetof(struct cell, name), 0)
#define LOAD(to, name) FIELD(BPF_LDX | BPF_MEM, to, R0, name)
#define STORE(name, from) FIELD(BPF_STX | BPF_MEM, R0, from, name)
#define ADD_TO(name, from) LOAD(R2, name), ALU(ADD, R2, from), STORE(name, R2)

/* R0 = &cells[R7] */
#define FIND_CELL \
	OP(BPF_STX | BPF_MEM | BPF_W, FRAME, R7, -4, 0), \
	OP(BPF_LD | BPF_IMM | BPF_DW, R1, BPF_PSEUDO_MAP_FD, 0, cells), OP(0, 0, 0, 0, 0), \
	ALU(MOV, R2, FRAME), ALU_K(ADD, R2, -4), CALL(map_lookup_elem), \
	SKIP_IF(JNE, R0, 2), RETURN

/* if (R1 >> bits) { R1 >>= bits; R7 += bits; } */
#define COUNT_BITS(bits) \
	ALU(MOV, R2, R1), ALU_K(RSH, R2, bits), SKIP_IF(JEQ, R2, 2), \
	ALU(MOV, R1, R2), ALU_K(ADD, R7, bits)

static int cells;

/* The kernel wants every byte that a command does not use to be zero. */
static union bpf_attr *blank_request(void)
{
	static union bpf_attr request;

	return memset(&request, 0, sizeof(request));
}

/* Before 5.0, a kprobe's program must name the version that it runs on. */
static u32 kernel_version(void)
{
	struct new_utsname names;
	const char *minor;
	u64 patch;

	sys(uname, &names);
	minor = after(names.release, ".");
	patch = number_at(after(minor, "."));
	return number_at(names.release) << 16 | number_at(minor) << 8 | (patch < 255 ? patch : 255);
}

static void attach(const char *id_file, const struct bpf_insn *code, u32 count)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = PERF_ATTR_SIZE_VER0,
		.config = number_at(read_text(id_file)),
		.sample_period = 1,
	};
	union bpf_attr *request = blank_request();
	int program, probe;

	request->prog_type = BPF_PROG_TYPE_KPROBE;
	request->insns = (u64)code;
	request->insn_cnt = count;
	request->license = (u64)"GPL";
	request->kern_version = kernel_version();
	program = must(sys(bpf, BPF_PROG_LOAD, request, sizeof(*request)), "load an eBPF program");
	probe = must(sys(perf_event_open, &event, -1, 0, -1), "open a kprobe's event");
	must(sys(ioctl, probe, PERF_EVENT_IOC_SET_BPF, program), "attach an eBPF program");
}

static void attach_programs(void)
{
	/* Each program reads the clock as near to the function as it can. */
	const struct bpf_insn enter[] = {
		ALU_K(MOV, R7, ENTERED), FIND_CELL, ALU(MOV, R6, R0),
		CALL(ktime_get_ns), ALU(MOV, R1, R0), ALU(MOV, R0, R6), STORE(ns, R1),
		RETURN,
	};
	const struct bpf_insn leave[] = {
		/* R6 = the time taken */
		CALL(ktime_get_ns), ALU(MOV, R6, R0),
		ALU_K(MOV, R7, ENTERED), FIND_CELL, LOAD(R1, ns), ALU(SUB, R6, R1),
		/* R7 = log2(R6), rounded up as ftrace does: the number of bits in R6 - 1 */
		ALU(MOV, R1, R6), SKIP_IF(JEQ, R1, 1), ALU_K(SUB, R1, 1), ALU_K(MOV, R7, 0),
		COUNT_BITS(32), COUNT_BITS(16), COUNT_BITS(8), COUNT_BITS(4), COUNT_BITS(2),
		COUNT_BITS(1), ALU(ADD, R7, R1),
		FIND_CELL, ALU_K(MOV, R1, 1), ADD_TO(calls, R1), ADD_TO(ns, R6),
		RETURN,
	};

	attach(ENTER "id", enter, ARRAY_SIZE(enter));
	attach(LEAVE "id", leave, ARRAY_SIZE(leave));
}

void start_tracer(void)
{
	union bpf_attr *request = blank_request();

	write_text("/proc/sys/net/core/bpf_jit_enable", "1");
	request->map_type = BPF_MAP_TYPE_ARRAY;
	request->key_size = sizeof(u32);
	request->value_size = sizeof(struct cell);
	request->max_entries = BUCKETS + 1;
	cells = must(sys(bpf, BPF_MAP_CREATE, request, sizeof(*request)), "make an eBPF map");
	attach_programs();
}

void report_latencies(void)
{
	for (u32 bucket = 0; bucket < BUCKETS; bucket++) {
		union bpf_attr *request = blank_request();
		struct cell cell;

		request->map_fd = cells;
		request->key = (u64)&bucket;
		request->value = (u64)&cell;
		must(sys(bpf, BPF_MAP_LOOKUP_ELEM, request, sizeof(*request)), "read an eBPF map");
		if (cell.calls)
			record("latency %u %llu %llu", bucket, cell.calls, cell.ns);
	}
}
