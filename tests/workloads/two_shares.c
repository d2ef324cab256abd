// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spends three quarters of SECONDS of CPU time in heavy() and one in light(),
 * then prints the CPU seconds that it used.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double used(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Start-up can take a slow guest a good part of a second. */
static double start;

static inline __attribute__((always_inline)) void spin_until(double seconds)
{
	while (used() < start + seconds)
		for (volatile int i = 0; i < 500000; i++)
			;
}

static __attribute__((noinline, noclone)) void heavy(double seconds)
{
	spin_until(seconds * 0.75);
}

static __attribute__((noinline, noclone)) void light(double seconds)
{
	spin_until(seconds);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	start = used();
	heavy(seconds);
	light(seconds);
	printf("%f\n", used());
	return 0;
}
