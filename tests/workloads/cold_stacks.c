// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * cold_stacks KIND MS: a stack that is hard to finish from a copy, from the
 * program's first moment. KIND is "deep", "handler" or "thread_handler".
 */
#include <pthread.h>
#include <signal.h>

#include "phase.h"

#define DEPTH 300
#define FRAME_BYTES 200

static long duration_ms;

static FRAME void work(void)
{
	long long end = now_ms() + duration_ms;

	do
		for (int i = 0; i < 20; i++)
			spin();
	while (now_ms() < end);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is the point. */
static FRAME int descend(int depth)
{
	volatile char room[FRAME_BYTES];

	room[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else
		work();
	return room[0];
}

static FRAME void handler(int signal)
{
	work();
	STAY();
}

static FRAME void *interrupted(void *unused)
{
	static char alternate[64 << 10];
	stack_t stack = { .ss_sp = alternate, .ss_size = sizeof(alternate) };
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = SA_ONSTACK };

	if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL))
		abort();
	raise(SIGUSR1);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	duration_ms = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "deep"))
		return descend(DEPTH);
	if (!strcmp(argv[1], "handler"))
		interrupted(NULL);
	else if (!pthread_create(&thread, NULL, interrupted, NULL))
		pthread_join(thread, NULL);
	return 0;
}
