// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * copy_sizes THREADS [NAME KIB MS]...: prints a line and waits for the end of its
 * input. Then each thread works under so much stack, for each name in turn. Half of
 * the threads start only then. The stack holds a secret. At the end, it prints the
 * CPU seconds that the work took.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "phase.h"

#define MAX_THREADS 64

static char **phases;

static FRAME void under_buffer(const char *name, size_t size, long ms)
{
	char *buffer = alloca(size);

	for (size_t i = 0; i < size; i++)
		buffer[i] = "STACK-SECRET"[i % 12];
	__asm__ volatile("" ::"r"(buffer) : "memory");
	phase(name, spin, ms);
	__asm__ volatile("" ::"r"(buffer) : "memory");
}

static void wait_for_input(void)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
}

static FRAME void *run_phases(void *unused)
{
	wait_for_input();
	for (char **at = phases; at[0] && at[1] && at[2]; at += 3)
		under_buffer(at[0], strtoul(at[1], NULL, 10) << 10,
			     strtol(at[2], NULL, 10));
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];
	clock_t start = 0;

	if (count < 1 || count > MAX_THREADS)
		return 2;
	phases = argv + 2;
	for (long i = 0; i < count; i++) {
		if (i == count / 2) {
			puts("ready");
			fflush(stdout);
			start = clock();
			wait_for_input();
		}
		pthread_create(&threads[i], NULL, run_phases, NULL);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
	return 0;
}
