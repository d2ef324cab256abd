// SPDX-License-Identifier: GPL-2.0-or-later
/* A hot loop with an inlined callee and an indirect call, for compilers. */
#include <stdlib.h>

typedef unsigned int step_fn(unsigned int state);

static inline __attribute__((always_inline)) unsigned int
mix(unsigned int state)
{
	return (state ^ (state >> 7)) * 2654435761U + 1; /* MIX */
}

static unsigned int usual(unsigned int state)
{
	return mix(state); /* USUAL */
}

static unsigned int rare(unsigned int state)
{
	return state + 1; /* RARE */
}

static step_fn *volatile steps[] = { usual, rare };

static __attribute__((noinline)) unsigned int drive(long rounds)
{
	unsigned int state = 1;

	for (long i = 0; i < rounds; i++) /* LOOP */
		state = steps[i % 1024 == 0](state); /* CALL */
	return state;
}

int main(int argc, char **argv)
{
	return drive(argc > 1 ? strtol(argv[1], NULL, 10) : 1) == 0; /* MAIN */
}
