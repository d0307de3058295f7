// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The record, as record.py reads it. Lines of text gather in memory, and go out in numbered
 * pieces, "@kb NUMBER TEXT CRC@", with "|" for a line's end. The last line is "end CRC", over
 * all before it. A kernel message can cut into a piece, so all are sent twice.
 */
#include "guest.h"

#define PIECE 160
#define COPIES 2

static char text[4 << 20];
static size_t length;

static u32 crc32(const char *data, size_t size)
{
	u32 crc = -1U;

	while (size--) {
		crc ^= (u8)*data++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

void record(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	length += vformat(text + length, sizeof(text) - length, pattern, arguments);
	va_end(arguments);
	must(length + 2 < sizeof(text) ? 0 : -ENOSPC, "hold the record");
	text[length++] = '|';
}

void record_lines(const char *tag, const char *lines, const char *prefix)
{
	while (lines && *lines) {
		bool wanted = same(lines, prefix, length_of(prefix));
		char line[200];
		size_t size = 0;

		/* Blanks, and what the framing uses, become single spaces. */
		for (; *lines && *lines != '\n'; lines++) {
			bool plain = *lines > ' ' && *lines < 0x7f &&
				     *lines != '|' && *lines != '@';

			if (size + 1 < sizeof(line) && (plain || (size && line[size - 1] != ' ')))
				line[size++] = plain ? *lines : ' ';
		}
		lines += *lines == '\n';
		line[size] = '\0';
		if (wanted && size)
			record("%s %s", tag, line);
	}
}

void record_metric(u32 index, const char *name, long amount, u64 count)
{
	u64 size = amount < 0 ? -amount : amount;
	u64 thousandths = (size * 1000 + count / 2) / count;

	record("metric %u %s %s%llue-3", index, name, amount < 0 ? "-" : "", thousandths);
}

static void print_piece(u32 number)
{
	size_t from = (size_t)number * PIECE, size = length - from < PIECE ? length - from : PIECE;
	char line[PIECE + 32];
	size_t used = format(line, sizeof(line), "@kb %u ", number);

	memcpy(line + used, text + from, size);
	used += size;
	line[used] = '\0';
	say("%s %08x@\n", line, crc32(line, used));
}

/* The kernel gives init the boot arguments that it does not know, as arguments or variables. */
static void record_unclaimed(const char *path)
{
	int fd = must(sys(open, path, O_RDONLY), "read the boot arguments");
	char words[4096];
	long size = must(sys(read, fd, words, sizeof(words) - 1), "read the boot arguments");

	for (long i = 0; i < size; i++)
		words[i] = words[i] ?: '\n';
	words[size] = '\0';
	record_lines("unclaimed", words, "");
	sys(close, fd);
}

void print_record(void)
{
	record_unclaimed("/proc/self/cmdline");
	record_unclaimed("/proc/self/environ");
	record("load %s", plan.id);
	record("end %08x", crc32(text, length));
	silence_kernel();
	say("\nkbench-record-begin\n");
	for (int copy = 0; copy < COPIES; copy++)
		for (u32 number = 0; (size_t)number * PIECE < length; number++)
			print_piece(number);
}

void print_figure(const char *name, u64 cycles, u64 operations, u64 tsc_khz)
{
	u64 tenths;

	if (!cycles)
		return;
	tenths = (cycles * 20000000 / operations / tsc_khz + 1) / 2;
	say("kbench-figure %s %llu.%llu ns\n", name, tenths / 10, tenths % 10);
}

void print_end_mark(void)
{
	say("kbench-record-end\n");
}
