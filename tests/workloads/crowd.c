// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps a CPU busy under stacks that hardly ever repeat: 10 to 40 frames among
 * 256 functions. The time goes in no-ops, which an emulator that counts
 * instructions runs almost for free.
 *
 *   crowd stay N     N processes, until they are killed
 *   crowd pass N     N programs in turn, for 20 million instructions each
 *   crowd work N     one process, for N times 20 million instructions
 *   crowd doze N     one process, which sleeps N seconds after each 20 million
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NR_STEPS 256
#define ROUNDS 50000

typedef void step_fn(int depth);
static step_fn *const steps[NR_STEPS];

static __attribute__((noinline)) void burn(void)
{
	for (int i = 0; i < ROUNDS; i++)
		__asm__ volatile(".rept 400\nnop\n.endr");
}

#define EACH_4(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define EACH_16(X, n) \
	EACH_4(X, n##0) EACH_4(X, n##1) EACH_4(X, n##2) EACH_4(X, n##3)
#define EACH_64(X, n) \
	EACH_16(X, n##0) EACH_16(X, n##1) EACH_16(X, n##2) EACH_16(X, n##3)
#define EACH(X) EACH_64(X, 10) EACH_64(X, 11) EACH_64(X, 12) EACH_64(X, 13)

/* As in real programs, a function calls only a few others. */
#define DEFINE_STEP(n)                                                        \
	static void handle_request_step_##n(int depth)                        \
	{                                                                     \
		if (depth)                                                    \
			steps[((n)*7L + random() % 2) % NR_STEPS](depth - 1); \
		else                                                          \
			burn();                                               \
		__asm__ volatile("");                                         \
	}
#define NAME_STEP(n) handle_request_step_##n,

EACH(DEFINE_STEP)
static step_fn *const steps[NR_STEPS] = { EACH(NAME_STEP) };

static void work(void)
{
	steps[0](8 + (int)(random() % 30));
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (count && !strcmp(argv[1], "pass")) {
		for (; count; count--) {
			if (!fork())
				return execl(argv[0], argv[0], NULL);
			wait(NULL);
		}
		return 0;
	}
	if (count && !strcmp(argv[1], "work")) {
		srandom((unsigned int)getpid());
		while (count--)
			work();
		return 0;
	}
	if (count && !strcmp(argv[1], "doze")) {
		srandom((unsigned int)getpid());
		do
			work();
		while (!sleep((unsigned int)count));
		return 0;
	}
	for (long i = 1; i < count && fork(); i++)
		;
	srandom((unsigned int)getpid());
	do
		work();
	while (count);
	return 0;
}
