// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * crashes HOW: dies in one way, below main(), outer() and inner(). "handled" survives
 * its fault, "awaited" its SIGABRT, and "loop N" runs itself N times, a hundred times a second.
 * crashes HOW NAME: does so under that name, and not as root.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define IS(name) (!strcmp(how, name))
#define BAD_ADDRESS 0x1230
#define DEPTH 300

static const char *how;
static int *volatile bad = (int *)BAD_ADDRESS;
static void (*volatile nothing)(void);
static volatile int always = 1;
static volatile unsigned int spare_rounds;
static sigjmp_buf escape;

static FRAME void fault(void)
{
	*bad = 1;
	STAY();
}

static FRAME void give_up(void)
{
	if (always)
		abort();
	STAY();
}

static FRAME void call_nothing(void)
{
	nothing();
	STAY();
}

static FRAME void recurse(int left)
{
	volatile char room[48];

	room[0] = (char)left;
	if (left)
		recurse(left - 1);
	else
		fault();
	room[1] = room[0];
}

static FRAME void past_the_end(void)
{
	FILE *empty = tmpfile();

	bad = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(empty), 0);
	fault();
	STAY();
}

static void recover(int number)
{
	siglongjmp(escape, 1);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
	STAY();
}

static FRAME void inner(void)
{
	volatile char secret[] = "hunter2-on-the-stack";

	if (IS("abort"))
		give_up();
	else if (IS("null-call"))
		call_nothing();
	else if (IS("bus"))
		past_the_end();
	else if (IS("deep"))
		recurse(DEPTH);
	else if (IS("overflow") || IS("thread-overflow"))
		recurse(-1);
	else
		fault();
	secret[0] = secret[1];
}

/* Its frame is found only by the frame pointer, which a system call must not lose. */
static FRAME void *outer(void *unused)
{
	volatile char *room = alloca(64 + (size_t)always);

	room[0] = 0;
	inner();
	STAY();
	return unused;
}

/* No-ops are quick to emulate. */
static void *use_spare_time(void *unused)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	for (;; spare_rounds++)
		__asm__ volatile(".rept 400\nnop\n.endr");
	return unused;
}

/* Prints how many millions of no-ops a thread of the lowest priority ran each second. */
static int loop(char *self, int count)
{
	long long start_ms = now_ms();
	pthread_t thread;

	pthread_create(&thread, NULL, use_spare_time, NULL);
	for (int i = 0; i < count; i++) {
		long long pause_ms = start_ms + 10LL * i - now_ms();

		if (pause_ms > 0)
			usleep((useconds_t)pause_ms * 1000);
		if (!vfork()) {
			execl(self, self, "fault", (char *)NULL);
			_exit(1);
		}
		wait(NULL);
	}
	printf("%.2f\n", 0.4 * spare_rounds / (double)(now_ms() - start_ms));
	return 0;
}

static int await_own_signal(void)
{
	sigset_t set;
	int number;

	sigemptyset(&set);
	sigaddset(&set, SIGABRT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	raise(SIGABRT);
	sigwait(&set, &number);
	return (int)sleep(5);
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	how = argv[1];
	if (IS("loop"))
		return loop(argv[0], (int)strtol(argv[2], NULL, 10));
	if (IS("awaited"))
		return await_own_signal();
	if (argc > 2 && (prctl(PR_SET_NAME, argv[2]) || setuid(1000)))
		return 1;
	if (IS("handled") || IS("raised-again"))
		signal(SIGSEGV, IS("handled") ? recover : raise_again);
	if (sigsetjmp(escape, 1))
		return 0;
	if (IS("forked")) {
		if (fork())
			return wait(NULL) < 0;
		/* Without tracepoints, the module learns of it within a second. */
		sleep(3);
	}
	if (IS("thread") || IS("thread-overflow")) {
		pthread_attr_init(&small);
		pthread_attr_setstacksize(&small, 256 << 10);
		pthread_create(&thread, &small, outer, NULL);
		pthread_join(thread, NULL);
	}
	outer(NULL);
	STAY();
	return 1;
}
