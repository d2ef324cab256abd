// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends its time two inlined calls deep. Tests find lines by their comments. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef FACTOR
#define FACTOR 31
#endif

/* An emulator interrupts only at branches: above 1, most of them are in inner(). */
#ifndef SPINS
#define SPINS 1
#endif

#define INLINED static inline __attribute__((always_inline))

static volatile unsigned int sink;

INLINED void inner(unsigned int value)
{
	for (int spin = 0; spin < SPINS; spin++)
		sink = sink * FACTOR + value; /* in inner */
}

INLINED void middle(unsigned int value)
{
	inner(value); /* in middle */
	if (__builtin_expect(sink == 0x7fffffff && value == 0x7ffffff0, 0))
		abort();
}

static __attribute__((noinline)) void outer(unsigned int rounds)
{
	for (unsigned int i = 0; i < rounds; i++)
		middle(i); /* in outer */
}

int main(int argc, char **argv)
{
	long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		outer(1000000 / SPINS + strlen(argv[0])); /* in main */
	return 0;
}
