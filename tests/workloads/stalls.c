// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * stalls: waits 2 ms for each request, but 200 ms for two of them, on the same stack. For
 * another it computes as long. It prints when each of the three began on the wall clock,
 * how long it took, and whether it "waited" or "ran".
 * stalls sleepers: one thread never wakes, one wakes seldom and one often.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "phase.h"

static double wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static FRAME void ask_backend(int ms)
{
	usleep((useconds_t)ms * 1000);
	STAY();
}

/* No-ops are quick to emulate. */
static FRAME void rehash(double until)
{
	while (wall_seconds() < until)
		for (int i = 0; i < 100; i++)
			__asm__ volatile(".rept 64\nnop\n.endr");
	STAY();
}

static FRAME void *never_wakes(void *unused)
{
	pause();
	STAY();
	return unused;
}

static FRAME void *wakes_seldom(void *unused)
{
	while (!usleep(1300000))
		STAY();
	return unused;
}

static FRAME void *wakes_often(void *unused)
{
	while (!usleep(50000))
		STAY();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1) {
		pthread_create(&thread, NULL, wakes_seldom, NULL);
		pthread_create(&thread, NULL, wakes_often, NULL);
		puts("ready");
		fflush(stdout);
		return !never_wakes(NULL);
	}
	for (int request = 0; request < 100; request++) {
		double start;

		poll(NULL, 0, 10);
		start = wall_seconds();
		ask_backend(request % 40 == 30 ? 200 : 2);
		if (request % 40 == 30)
			printf("%.4f %.4f waited\n", start,
			       wall_seconds() - start);
		if (request != 50)
			continue;
		start = wall_seconds();
		rehash(start + 0.2);
		printf("%.4f %.4f ran\n", start, wall_seconds() - start);
	}
	return 0;
}
