/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs one known stack for a while, under a thread name that tells it apart. */
#ifndef PHASE_H
#define PHASE_H

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#ifndef PHASE_CLOCK
#define PHASE_CLOCK CLOCK_THREAD_CPUTIME_ID
#endif

/* A function that keeps its name and its own frame. */
#define FRAME __attribute__((noinline, noclone, used))
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static FRAME void spin(void)
{
	for (int i = 0; i < 20000; i++)
		STAY();
}

static FRAME long long now_ms(void)
{
	struct timespec now;

	clock_gettime(PHASE_CLOCK, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static FRAME void name_thread(const char *name)
{
	prctl(PR_SET_NAME, name);
	STAY();
}

static FRAME void phase(const char *name, void (*work)(void), long ms)
{
	long long end = now_ms() + ms;

	name_thread(name);
	do
		work();
	while (now_ms() < end);
	name_thread("between");
	STAY();
}

#endif
