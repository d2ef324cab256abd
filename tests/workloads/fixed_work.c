// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * fixed_work FRAMES PROCESSES MILLIONS [LIBRARY]...: spins through a fixed number
 * of rounds with a stack FRAMES deep, shared among processes, after a warm-up. Prints
 * the nanoseconds that they took. With FRAMES 0, two processes switch instead.
 *
 * Each LIBRARY is this file built with -shared, and gets one of the frames.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "phase.h"

/* Those of start-up, main(), timed() and rounds(). */
#define OTHER_FRAMES 6
#define MAX_DEPTH 1024
/* Enough to derive the rules for all that the shell ran before this program. */
#define SETTLING_SECONDS 20

/* The function to call at each depth. */
static struct level {
	void (*call)(const struct level *level, long count);
} levels[MAX_DEPTH];

static FRAME void rounds(const struct level *level, long count)
{
	while (count--)
		STAY();
}

FRAME void descend(const struct level *level, long count);

FRAME void descend(const struct level *level, long count)
{
	level->call(level - 1, count);
	STAY();
}

static void fill_levels(char **libraries)
{
	levels[0].call = rounds;
	for (int depth = 1; depth < MAX_DEPTH; depth++) {
		void *library = *libraries ? dlopen(*libraries++, RTLD_NOW) :
					     NULL;

		levels[depth].call = library ? dlsym(library, "descend") :
					       descend;
	}
}

static FRAME void ping_pong(long count)
{
	int there[2], back[2];
	char ball = 0;
	pid_t child;

	if (pipe(there) || pipe(back))
		exit(1);
	child = fork();
	for (long i = 0; i < count / 2; i++)
		if (write(child ? there[1] : back[1], &ball, 1) != 1 ||
		    read(child ? back[0] : there[0], &ball, 1) != 1)
			exit(1);
	if (!child)
		_exit(0);
}

static FRAME long long timed(long frames, long processes, long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	if (!frames)
		ping_pong(count / 1000);
	for (long i = 0; frames && i < processes; i++) {
		if (!fork()) {
			descend(&levels[frames - OTHER_FRAMES - 1],
				count / processes);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec -
	       start.tv_nsec;
}

int main(int argc, char **argv)
{
	long frames, processes, count;

	if (argc < 4)
		return 2;
	frames = strtol(argv[1], NULL, 10);
	processes = strtol(argv[2], NULL, 10);
	count = strtol(argv[3], NULL, 10) * 1000000;
	fill_levels(argv + 4);
	timed(frames, 1, count / 12);
	/* A benchmark lets the profiler's start-up pass, which is free when idle. */
	if (getenv("SETTLE"))
		sleep(SETTLING_SECONDS);
	printf("%lld\n", timed(frames, processes, count));
	return 0;
}
