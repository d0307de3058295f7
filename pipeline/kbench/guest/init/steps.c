// SPDX-License-Identifier: GPL-2.0-or-later
/* Replays what the host wrote to build the router. steps.py describes each kind of step. */
#include "guest.h"
#include "netlink.h"

enum kind { END, REQUIRE, WRITE, SLEEP, SEND, NEXT_HOP, TRY, PATH, SEND_UNCHECKED };

/* Followed by `size` bytes of data, and then by its references. */
struct step {
	u32 kind;
	u32 size;
	u32 references;
	char subject[64];	/* a path, an action or a gateway */
	char lack[32];		/* what a kernel lacks if it cannot do this */
};

/* A place in a message for an interface's index, which only the running kernel knows. */
struct reference {
	u32 offset;
	char interface[16];
};

union data {
	struct message message;
	char text[sizeof(struct message)];
	u32 milliseconds;
};

static char lack[sizeof(((struct step *)0)->lack)];

int interface_index(const char *name)
{
	char path[48];

	format(path, sizeof(path), "/sys/class/net/%s/ifindex", name);
	return number_at(read_text(path));
}

static void read_step(struct step *step, union data *data)
{
	read_exactly(plan_fd, step, sizeof(*step));
	must(step->size <= sizeof(*data) ? 0 : -E2BIG, "hold a step");
	read_exactly(plan_fd, data, step->size);
	for (u32 i = 0; i < step->references; i++) {
		struct reference reference;
		int index;

		read_exactly(plan_fd, &reference, sizeof(reference));
		index = interface_index(reference.interface);
		memcpy(data->text + reference.offset, &index, sizeof(index));
	}
}

/* Returns false if this kernel lacks what the step needs. */
static bool carry_out(const struct step *step, const union data *data)
{
	long error;

	switch (step->kind) {
	case REQUIRE:
		return read_text(step->subject);
	case WRITE:
		return write_text(step->subject, data->text) >= 0 || !*step->lack;
	case SLEEP:
		sleep_ms(data->milliseconds);
		break;
	case SEND:
		error = netlink_request(&data->message);
		if (*step->lack && (error == -EOPNOTSUPP || error == -EAFNOSUPPORT))
			return false;
		must(error, step->subject);
		break;
	case TRY:
		return !netlink_request(&data->message);
	case SEND_UNCHECKED:
		netlink_request(&data->message);
		break;
	case NEXT_HOP:
		add_next_hop(&data->message, (const u8 *)step->subject);
		break;
	case PATH:
		add_path((const u8 *)step->subject);
		break;
	}
	return true;
}

const char *replay_steps(void)
{
	struct step step;
	union data data;

	do {
		read_step(&step, &data);
		if (!*lack && !carry_out(&step, &data))
			memcpy(lack, step.lack, sizeof(lack));
	} while (step.kind != END);
	return *lack ? lack : NULL;
}

void forget_lack(void)
{
	*lack = '\0';
}
