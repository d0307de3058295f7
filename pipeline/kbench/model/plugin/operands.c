// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which integer registers an x86-64 instruction reads and writes. Kernels use no others.
 * The stack pointer is left out of pushes, pops and calls, as a CPU's stack engine leaves it.
 */
#include "model.h"

#define RAX	(1u << 0)
#define RCX	(1u << 1)
#define RDX	(1u << 2)
#define RBX	(1u << 3)
#define RBP	(1u << 5)
#define RSI	(1u << 6)
#define RDI	(1u << 7)
#define FLAGS	(1u << 16)

/* The registers that an instruction names. `rm` is 0 if that operand is in memory. */
struct fields {
	uint32_t reg, rm, address;
	unsigned int operation;	/* the reg field, where it extends the opcode */
	uint8_t rex;
	bool scaled;
};

/* Without a REX prefix, byte registers 4 to 7 are %ah to %bh. */
static uint32_t as_byte(const struct fields *fields, uint32_t registers)
{
	return !fields->rex && registers & 0xf0 ? registers >> 4 : registers;
}

static uint32_t named(unsigned int number, bool extended)
{
	return 1u << (number % 8 + 8 * extended);
}

static struct fields read_modrm(const uint8_t *code, size_t size, uint8_t rex)
{
	uint8_t modrm = size ? code[0] : 0, sib = size > 1 ? code[1] : 0;
	uint8_t base = modrm % 8 == 4 ? sib : modrm;
	struct fields fields = {
		.reg = named(modrm >> 3, rex & 4),
		.operation = modrm >> 3 & 7,
		.rex = rex,
	};

	if (modrm >= 0xc0) {
		fields.rm = named(modrm, rex & 1);
		return fields;
	}
	if (modrm >= 0x40 || base % 8 != 5)
		fields.address = named(base, rex & 1);
	if (modrm % 8 == 4 && ((sib >> 3) % 8 != 4 || rex & 2)) {
		fields.address |= named(sib >> 3, rex & 2);
		fields.scaled = sib >= 0x40;
	}
	return fields;
}

static struct operands uses(uint32_t address, uint32_t reads, uint32_t writes)
{
	return (struct operands){ .address = address, .reads = reads, .writes = writes };
}

/* add, or, adc, sbb, and, sub, xor, cmp */
static struct operands arithmetic(unsigned int operation, uint32_t address, uint32_t target,
				  uint32_t source)
{
	bool zeroes = (operation == 5 || operation == 6) && target == source;
	uint32_t carry = operation == 2 || operation == 3 ? FLAGS : 0;

	return uses(address, zeroes ? 0 : target | source | carry,
		    FLAGS | (operation == 7 ? 0 : target));
}

/* test, test, not, neg, mul, imul, div, idiv */
static struct operands unary(const struct fields *f)
{
	if (f->operation < 4)
		return uses(f->address, f->rm, FLAGS | (f->operation < 2 ? 0 : f->rm));
	return uses(f->address, f->rm | RAX | (f->operation < 6 ? 0 : RDX), RAX | RDX | FLAGS);
}

static struct operands two_byte(uint8_t opcode, const struct fields *f)
{
	uint32_t both = f->reg | f->rm, own = named(opcode, f->rex & 1);

	switch (opcode) {
	case 0x40 ... 0x4f:	/* cmov */
		return uses(f->address, both | FLAGS, f->reg);
	case 0x80 ... 0x8f:	/* jcc */
		return uses(0, FLAGS, 0);
	case 0x90 ... 0x9f:	/* set */
		return uses(f->address, as_byte(f, f->rm) | FLAGS, as_byte(f, f->rm));
	case 0xa3:		/* bt */
		return uses(f->address, both, FLAGS);
	case 0xa4 ... 0xa5:	/* shld, shrd, bts, btr, btc */
	case 0xab ... 0xad:
	case 0xb3:
	case 0xbb:
		return uses(f->address, both, f->rm | FLAGS);
	case 0xba:
		return uses(f->address, f->rm, FLAGS | (f->operation == 4 ? 0 : f->rm));
	case 0xaf:		/* imul */
		return uses(f->address, both, f->reg | FLAGS);
	case 0xb0 ... 0xb1:	/* cmpxchg */
		return uses(f->address, both | RAX, f->rm | RAX | FLAGS);
	case 0xc7:
		return uses(f->address, RAX | RBX | RCX | RDX, RAX | RDX | FLAGS);
	case 0xb6:		/* movzx, movsx */
	case 0xbe:
		return uses(f->address, as_byte(f, f->rm), f->reg);
	case 0xb7:
	case 0xbf:
		return uses(f->address, f->rm, f->reg);
	case 0xb8:		/* popcnt, bsf, bsr */
	case 0xbc ... 0xbd:
		return uses(f->address, f->rm, f->reg | FLAGS);
	case 0xc0 ... 0xc1:	/* xadd */
		return uses(f->address, both, both | FLAGS);
	case 0xc8 ... 0xcf:	/* bswap */
		return uses(0, own, own);
	default:
		return uses(f->address, 0, 0);
	}
}

static bool works_on_bytes(uint8_t opcode)
{
	return opcode % 2 == 0 && (opcode < 0x40 || (opcode >= 0x80 && opcode <= 0x8a) ||
				   opcode >= 0xc0);
}

static struct operands one_byte(uint8_t opcode, struct fields f)
{
	uint32_t own = named(opcode, f.rex & 1);

	if (works_on_bytes(opcode)) {
		f.reg = as_byte(&f, f.reg);
		f.rm = as_byte(&f, f.rm);
	}
	switch (opcode) {
	case 0x00 ... 0x3f:
		if (opcode & 4)
			return arithmetic(opcode >> 3, 0, RAX, 0);
		return opcode & 2 ? arithmetic(opcode >> 3, f.address, f.reg, f.rm) :
				    arithmetic(opcode >> 3, f.address, f.rm, f.reg);
	case 0x80 ... 0x83:
		return arithmetic(f.operation, f.address, f.rm, 0);
	case 0x50 ... 0x57:	/* push */
		return uses(0, own, 0);
	case 0x58 ... 0x5f:	/* pop, mov of a constant */
	case 0xb8 ... 0xbf:
		return uses(0, 0, own);
	case 0x63:		/* mov */
	case 0x8b:
		return uses(f.address, f.rm, f.reg);
	case 0x8a:
		return uses(f.address, f.rm | f.reg, f.reg);
	case 0x88:
		return uses(f.address, f.rm | f.reg, f.rm);
	case 0x89:
		return uses(f.address, f.reg, f.rm);
	case 0xc6 ... 0xc7:
		return uses(f.address, 0, f.rm);
	case 0x69:		/* imul */
	case 0x6b:
		return uses(f.address, f.rm, f.reg | FLAGS);
	case 0x70 ... 0x7f:	/* jcc, pushf */
	case 0x9c:
		return uses(0, FLAGS, 0);
	case 0x84 ... 0x85:	/* test */
		return uses(f.address, f.reg | f.rm, FLAGS);
	case 0xa8 ... 0xa9:
		return uses(0, RAX, FLAGS);
	case 0x86 ... 0x87:	/* xchg */
		return uses(f.address, f.reg | f.rm, f.reg | f.rm);
	case 0x91 ... 0x97:
		return uses(0, RAX | own, RAX | own);
	case 0x8d:		/* lea */
		return uses(0, f.address, f.reg);
	case 0x99:		/* cltd */
		return uses(0, RAX, RDX);
	case 0xa4 ... 0xa5:	/* movs */
		return uses(RSI | RDI, 0, 0);
	case 0xa6 ... 0xa7:	/* cmps */
		return uses(RSI | RDI, 0, FLAGS);
	case 0xaa ... 0xab:	/* stos */
		return uses(RDI, RAX, 0);
	case 0xc0 ... 0xc1:	/* shifts */
	case 0xd0 ... 0xd3:
		return uses(f.address, f.rm | (opcode >= 0xd2 ? RCX : 0), f.rm | FLAGS);
	case 0xc9:		/* leave */
		return uses(RBP, 0, RBP);
	case 0xf6 ... 0xf7:
		return unary(&f);
	case 0xfe ... 0xff:	/* inc, dec; call, jmp, push */
		return uses(f.address, f.rm, f.operation < 2 ? f.rm | FLAGS : 0);
	default:
		return uses(0, 0, 0);
	}
}

struct operands decode_operands(const uint8_t *code, size_t size)
{
	uint8_t rex = 0;
	struct operands operands;
	struct fields fields;

	for (; size > 1 && decode_prefix(*code); code++, size--)
		rex = (*code & 0xf0) == 0x40 ? *code : 0;
	if (*code != 0x0f || size < 2) {
		fields = read_modrm(code + 1, size - 1, rex);
		operands = one_byte(*code, fields);
	} else {
		fields = read_modrm(code + 2, size - 2, rex);
		operands = two_byte(code[1], &fields);
	}
	operands.scaled = fields.scaled;
	return operands;
}
