// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * call_chain NAME MS: short functions that are mostly prologue and epilogue, and
 * a call through the PLT. With -DTWIN the names and the frames differ, but not
 * the file's size.
 */
#include <arpa/inet.h>

#include "phase.h"

#ifdef TWIN
#define outer OUTER
#define inner INNER
#define ROOM 88
#else
#define ROOM 24
#endif

static FRAME long inner(long seed)
{
	volatile char room[ROOM];

	room[0] = (char)seed;
	return (htonl)((unsigned char)room[0]) + room[0];
}

static FRAME long outer(long a, long b, long c, long d)
{
	long sum = inner(a);

	sum += inner(b) * c;
	return sum + inner(c) * d + a + b;
}

static FRAME void chain(void)
{
	static volatile long sink;

	for (long i = 0; i < 1000; i++)
		sink = outer(i, sink, i + 2, i + 3);
}

FRAME void run_chain(const char *name, long ms);

FRAME void run_chain(const char *name, long ms)
{
	phase(name, chain, ms);
	STAY();
}

#ifdef MOVE_TEXT
#include <stdint.h>
#include <sys/mman.h>

#define HUGE_PAGE (2UL << 20)

/* As libhugetlbfs and its kin do. Link with 2 MiB pages and separate code. */
static void move_text(void)
{
	extern char etext[];
	char *text = (char *)((uintptr_t)move_text & -HUGE_PAGE);
	char *room = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *copy = room + (-(uintptr_t)room & (HUGE_PAGE - 1));

	madvise(copy, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(copy, text, (size_t)(etext - text));
	if (mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC) ||
	    mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		   text) != text)
		abort();
}
#endif

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
#ifdef MOVE_TEXT
	move_text();
#endif
	run_chain(argv[1], strtol(argv[2], NULL, 10));
	return 0;
}
