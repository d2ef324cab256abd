// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * every_step [no signals]: a short life with many kinds of frame, to be run an
 * instruction at a time.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The vDSO serves this one. */
#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

static volatile long sink;

static FRAME int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static FRAME void sort_numbers(size_t count)
{
	char(*texts)[16] = alloca(count * sizeof(*texts));

	for (size_t i = 0; i < count; i++)
		snprintf(texts[i], sizeof(*texts), "%g", 1.0 / (double)(i + 2));
	qsort(texts, count, sizeof(*texts), compare);
	sink = strtol(texts[0] + 2, NULL, 10);
}

static FRAME void handle(int number)
{
	if (number == SIGUSR1)
		raise(SIGUSR2);
	sink++;
}

static FRAME void *do_nothing(void *unused)
{
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	sort_numbers((size_t)argc + 3);
	sink = (long)now_ms();
	if (argc > 1)
		return 0;
	signal(SIGUSR1, handle);
	signal(SIGUSR2, handle);
	raise(SIGUSR1);
	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	if (!vfork()) /* NOLINT(clang-analyzer-security.*): it is under test */
		_exit(0);
	wait(NULL);
	return 0;
}
