// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells from a kernel stack what a task was waiting for. */
#include "recorder/wait_reason.h"

#include <string.h>

#include "util/memory.h"

/* Parts of function names. The frame nearest the leaf that has one decides. */
static const struct {
	const char *kind, *parts[12];
} kinds[] = {
	{ "lock",
	  { "futex", "mutex_lock", "rwsem_down", "down_read", "down_write",
	    "semtimedop", "flock", "fcntl_setlk", "rt_mutex" } },
	{ "disk",
	  { "io_schedule", "wait_on_page", "folio_wait", "jbd2_", "fsync",
	    "balance_dirty", "blk_", "submit_bio" } },
	{ "network",
	  { "sk_wait", "sk_stream_wait", "sock_", "tcp_", "udp_", "unix_",
	    "inet_", "skb_" } },
	{ "pipe", { "pipe_read", "pipe_write", "pipe_wait", "fifo_open" } },
	{ "sleep", { "nanosleep", "sigsuspend", "sigtimedwait", "sys_pause" } },
	{ "poll",
	  { "ep_poll", "epoll_", "do_select", "sys_poll", "sys_ppoll" } },
	{ "child", { "do_wait", "sys_wait4", "vfork" } },
};

const char *wait_reason_find(const char *const *names, size_t count,
			     bool io_wait)
{
	if (io_wait)
		return "disk";
	for (size_t i = 0; i < count; i++)
		for (size_t k = 0; k < ARRAY_SIZE(kinds); k++)
			for (const char *const *part = kinds[k].parts; *part;
			     part++)
				if (strstr(names[i], *part))
					return kinds[k].kind;
	return "other";
}

size_t wait_reason_overhead(const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(names[i], "__schedule") ||
		    !strcmp(names[i], "schedule"))
			return i;
	return 0;
}
