// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * runnable_threads COUNT MS: threads that all become runnable at once, and each
 * work for MS. Prints the CPU seconds that the process used.
 */
#include <pthread.h>
#include <stdio.h>

#include "phase.h"

static pthread_barrier_t start;
static long ms;

static void *run(void *unused)
{
	pthread_barrier_wait(&start);
	phase("runnable", spin, ms);
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned int count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	pthread_t *threads = calloc(count + 1, sizeof(*threads));
	pthread_attr_t small;
	struct timespec used;

	if (!count)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 131072);
	pthread_barrier_init(&start, NULL, count);
	for (unsigned int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, run, NULL))
			return 1;
	for (unsigned int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	printf("%f\n", (double)used.tv_sec + (double)used.tv_nsec / 1e9);
	return 0;
}
