/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The few C library functions that init needs. A real library refuses to start on old kernels. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(n) __attribute__((format(printf, n, n + 1)))

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

/* sys(read, fd, buffer, size) returns the kernel's answer: a negative errno on failure. */
#define sys(name, ...) sys_padded(__NR_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define sys_padded(number, a, b, c, d, e, f, ...) \
	system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
long system_call(long number, long a, long b, long c, long d, long e, long f);

#define memcpy __builtin_memcpy
#define memset __builtin_memset

/* An emulator runs `rep movsb` a byte at a time. */
static inline void copy_words(void *to, const void *from, u32 size)
{
	for (u32 i = 0; i < size; i += 4)
		memcpy(to + i, from + i, 4);
}

bool same(const void *left, const void *right, size_t size);
size_t length_of(const char *text);
/* What follows the first `needle` in `text`, or NULL if there is none or `text` is NULL. */
const char *after(const char *text, const char *needle);
/* The decimal number that follows any blanks; 0 for NULL. */
u64 number_at(const char *text);

/* These know %s, %u, %llu and %08x. They cut what does not fit and return the length. */
size_t vformat(char *buffer, size_t size, const char *pattern, va_list arguments);
PRINTF(3) size_t format(char *buffer, size_t size, const char *pattern, ...);

PRINTF(1) void say(const char *pattern, ...);
/* Returns `result` unless it is an error: then says that it cannot `action`, and stops. */
long must(long result, const char *action);
void silence_kernel(void);
_Noreturn void stop(void);
extern bool stop_by_poweroff;

void *allocate(size_t size);
void read_exactly(int fd, void *buffer, size_t size);
/* A file's text, good until the next call, or NULL. */
const char *read_text(const char *path);
const char *reread_text(int fd);
long write_text(const char *path, const char *text);
/* Makes `node` for the character device whose sysfs `dev` file is given, and opens it. */
int open_device(const char *dev_file, const char *node);

u64 now_ns(void);
void sleep_ms(u32 milliseconds);

/* The program. The guest stops when it returns. */
void run(void);

#endif
