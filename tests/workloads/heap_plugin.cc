// SPDX-License-Identifier: GPL-2.0-or-later
/* Leaves 1 MiB by each form of new. It is a program, or a plugin of heaps.c. */
#include <cstdlib>
#include <new>

#define MIB (1 << 20)
#define SITE(name, ...)                                           \
	extern "C" __attribute__((noinline, noclone)) void name() \
	{                                                         \
		__VA_ARGS__;                                      \
		__asm__ volatile("");                             \
	}
#ifndef PLAIN
#define PLAIN by_new
#endif

struct plain {
	char bytes[MIB];
};

struct alignas(256) aligned {
	char bytes[MIB];
};

static void *volatile block;
static volatile size_t huge = (size_t)-1 / 4 * 3;

SITE(PLAIN, block = new plain)
SITE(by_array, block = new char[MIB])
SITE(by_nothrow, block = new (std::nothrow) plain)
SITE(by_aligned, block = new aligned)
SITE(deleted, block = new plain; delete (plain *)block; block = new char[MIB];
     delete[](char *) block; block = new aligned; delete (aligned *)block)

/* The exception passes through the library's frames. */
SITE(
	refused, try {
		block = operator new(huge);
		abort();
	} catch (const std::bad_alloc &){})

SITE(run_plugin, refused(); PLAIN(); by_array(); by_nothrow(); by_aligned();
     deleted())

int main()
{
	run_plugin();
}
