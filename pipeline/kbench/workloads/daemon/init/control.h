/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef CONTROL_H
#define CONTROL_H

#include "guest.h"
#include "netlink.h"

enum { TIMED = 1, MARKED = 2, MEMORY = 4, LISTENS = 8 };

/* As phases.py writes it. Then come its messages, and a `struct places` for each interface. */
struct phase {
	char name[48];		/* of the scenario whose figure this is */
	u32 flags;
	u32 operations;
	u32 attributes;		/* a bit for each that goes into a dump's checksum; 0 for no dump */
	u32 messages, size;
	u32 interfaces;
};

/* Where the messages take an interface's index. */
struct places {
	char interface[16];
	u32 count;
	u32 offsets[];
};

struct dump {
	u32 error, entries;
	u64 checksum;
};

/* dump.c. Reading is timed, and summing up is not. */
void prepare_dumps(u32 entries);
void read_dump(const struct nlmsghdr *request);
/* What the listener hears until it leaves takes the place of a dump. */
void start_listening(void);
void read_notifications(void);
void stop_listening(void);
struct dump sum_up_dump(u32 attributes);

#endif
