// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts x86-64 instructions into the few kinds that the model tells apart. */
#include <string.h>

#include "model.h"

/* A marker is `nopl 0x7f6b62NN(%rax,%rax)`. */
enum marker decode_marker(const uint8_t *code, size_t size)
{
	if (size != 8 || memcmp(code, "\x0f\x1f\x84\x00", 4) || memcmp(code + 5, "bk\x7f", 3))
		return NO_MARKER;
	return code[4] <= RELEASE ? code[4] : NO_MARKER;
}

bool decode_prefix(uint8_t byte)
{
	static const char legacy[] = "\xf0\xf2\xf3\x2e\x36\x3e\x26\x64\x65\x66\x67";

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy) - 1);
}

static enum kind two_byte_kind(uint8_t opcode, uint8_t modrm)
{
	if ((opcode & 0xf0) == 0x80)
		return CONDITIONAL;
	if (opcode == 0x31)						/* rdtsc */
		return SLOW;
	if (opcode == 0x01 && modrm == 0xf9)				/* rdtscp */
		return FENCE;
	if (opcode == 0xae && modrm >= 0xe8 && modrm < 0xf8)		/* lfence, mfence */
		return FENCE;
	return PLAIN;
}

enum kind decode_kind(const uint8_t *code, size_t size)
{
	bool repeat = false;
	uint8_t modrm, operation;

	for (; size > 1 && decode_prefix(*code); code++, size--) {
		if (*code == 0xf0)
			return ATOMIC;
		repeat |= *code == 0xf2 || *code == 0xf3;
	}
	modrm = size > 1 ? code[1] : 0;
	operation = modrm >> 3 & 7;

	switch (*code) {
	case 0x0f:
		return two_byte_kind(modrm, size > 2 ? code[2] : 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return CONDITIONAL;
	case 0x86 ... 0x87:	/* xchg locks memory without being asked */
		return modrm < 0xc0 ? ATOMIC : PLAIN;
	case 0x90:		/* pause */
		return repeat ? SLOW : PLAIN;
	case 0x9d:		/* popf */
		return SLOW;
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return repeat ? REPEAT : PLAIN;
	case 0xc2 ... 0xc3:
		return RETURN;
	case 0xe8:
		return CALL;
	case 0xe9:
	case 0xeb:
		return JUMP;
	case 0xf6 ... 0xf7:	/* div, idiv */
		return operation >= 6 ? DIVISION : PLAIN;
	case 0xff:
		return operation == 2 ? INDIRECT_CALL : operation == 4 ? INDIRECT_JUMP : PLAIN;
	default:
		return PLAIN;
	}
}

/* The cycles from an instruction's operands to its result, without those of a load. */
unsigned int decode_latency(const uint8_t *code, size_t size)
{
	for (; size > 1 && decode_prefix(*code); code++, size--)
		;
	switch (*code == 0x0f && size > 1 ? 0x100 | code[1] : *code) {
	case 0x50 ... 0x5f:	/* moves, which a CPU does by renaming */
	case 0x88 ... 0x8b:
	case 0xb0 ... 0xbf:
	case 0xc6 ... 0xc7:
	case 0x70 ... 0x7f:	/* branches, which it fuses with their comparison */
	case 0x180 ... 0x18f:
		return 0;
	case 0x63:		/* extensions, which are free only as part of a load */
	case 0x1b6 ... 0x1b7:
	case 0x1be ... 0x1bf:
		return size == 2u + (*code == 0x0f) && code[size - 1] >= 0xc0;
	case 0x69:		/* multiplications */
	case 0x6b:
	case 0x1af:
		return 3;
	case 0xf6 ... 0xf7:
		return size > 1 && (code[1] >> 3 & 6) == 4 ? 3 : 1;
	default:
		return 1;
	}
}

/* push, pop, call, ret, and mov to or from an offset of %rsp: one access, to the stack's top. */
bool decode_stack_access(const uint8_t *code, size_t size)
{
	uint8_t rex = 0;

	if (size > 1 && (*code & 0xf0) == 0x40) {
		rex = *code++;
		size--;
	}
	switch (*code) {
	case 0x50 ... 0x5f:
	case 0xc3:
	case 0xe8:
		return true;
	case 0x88 ... 0x8b:
	case 0xc6 ... 0xc7:
		return size > 2 && !(rex & 3) && code[1] < 0xc0 && (code[1] & 7) == 4 &&
		       code[2] == 0x24;
	default:
		return false;
	}
}
