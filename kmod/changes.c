// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The routing daemon of a job: a thread that sends init's netlink requests while the first CPU is
 * timed. That CPU sets the pace, so every kernel gets the same changes among the same packets.
 */
#include <linux/file.h>
#include <linux/kthread.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <net/rtnetlink.h>

#include "probe.h"

static struct {
	struct socket *socket;
	struct task_struct *thread;
	void *requests;
	u32 size, next;
	atomic_t asked, done, refused;
} daemon ____cacheline_aligned;

/* The kernel has acted on a request when it has been sent, and answers only a failure. */
static void send_next(void)
{
	struct nlmsghdr *request = daemon.requests + daemon.next, answer;
	struct kvec out = { request, request->nlmsg_len }, in = { &answer, sizeof(answer) };
	struct msghdr sent = {}, received = {};
	int error;

	daemon.next = (daemon.next + out.iov_len) % daemon.size;
	kbench_mark(MARK_BEGIN);
	error = kernel_sendmsg(daemon.socket, &sent, &out, 1, out.iov_len);
	kbench_mark(MARK_END);
	if (error < 0 ||
	    kernel_recvmsg(daemon.socket, &received, &in, 1, in.iov_len, MSG_DONTWAIT) != -EAGAIN)
		atomic_inc(&daemon.refused);
}

static int run_daemon(void *unused)
{
	while (!kthread_should_stop()) {
		if (atomic_read(&daemon.done) != atomic_read(&daemon.asked)) {
			send_next();
			atomic_inc(&daemon.done);
		}
		cpu_relax();
		cond_resched();
	}
	/* The last requests undo the first. */
	while (daemon.next)
		send_next();
	return 0;
}

static bool are_whole(const struct nlmsghdr *request, u32 size)
{
	while (NLMSG_OK(request, size) && request->nlmsg_len % 4 == 0)
		request = NLMSG_NEXT(request, size);
	return !size;
}

int kbench_start_changes(unsigned int cpu, int socket, void *requests, u32 size)
{
	struct task_struct *thread;
	int error;

	if (!are_whole(requests, size))
		return -EINVAL;
	memset(&daemon, 0, sizeof(daemon));
	daemon.socket = sockfd_lookup(socket, &error);
	if (!daemon.socket)
		return error;
	thread = kthread_create(run_daemon, NULL, "kbench/daemon");
	if (IS_ERR(thread)) {
		sockfd_put(daemon.socket);
		return PTR_ERR(thread);
	}
	daemon.thread = thread;
	daemon.requests = requests;
	daemon.size = size;
	/* A probe that forwards holds this, and the requests need it. */
	rtnl_unlock();
	kthread_bind(thread, cpu);
	wake_up_process(thread);
	return 0;
}

u64 kbench_await_change(void)
{
	u64 deferred = 0;

	while (atomic_read(&daemon.done) != atomic_read(&daemon.asked)) {
		cpu_relax();
		deferred += kbench_wait_a_turn();
	}
	return deferred;
}

void kbench_ask_for_change(void)
{
	if (daemon.thread)
		atomic_inc(&daemon.asked);
}

unsigned int kbench_stop_changes(void)
{
	if (!daemon.thread)
		return 0;
	kthread_stop(daemon.thread);
	daemon.thread = NULL;
	atomic_set(&daemon.done, atomic_read(&daemon.asked));
	sockfd_put(daemon.socket);
	rtnl_lock();
	return atomic_read(&daemon.refused);
}
