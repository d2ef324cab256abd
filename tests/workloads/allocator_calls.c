// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls an allocator by each name that a test lists in CALLS, as CALL(name, symbol,
 * statement). With BY_HANDLE it looks them up in that library, and otherwise it
 * links to them. Given any arguments, it only says which of those names it finds.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MIB (1L << 20)
#define mapped(size)                                                          \
	mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, \
	     -1, 0)

typedef void *any_fn();

static void *volatile block;
static void *out;

#ifdef BY_HANDLE
#define LINK(name, symbol)
#define FIND(name) (any_fn *)dlsym(dlopen(BY_HANDLE, RTLD_NOW), #name)
#else
#define LINK(name, symbol) any_fn linked_##name __asm__(symbol);
#define FIND(name) linked_##name
#endif

#define CALL(name, symbol, ...)                                 \
	LINK(name, symbol)                                      \
	__attribute__((noinline, noclone)) void by_##name(void) \
	{                                                       \
		any_fn *call = FIND(name);                      \
		__VA_ARGS__;                                    \
		__asm__ volatile("");                           \
	}
#include CALLS
#undef CALL

#ifdef WITH_WEAK_SYMBOLS
__attribute__((weak)) any_fn mallocx, sdallocx, tc_free, free_sized,
	__libc_free;
#endif

int main(int argc, char **argv)
{
	if (dlerror())
		return 1;
	for (int i = 1; i < argc; i++)
		if (dlsym(RTLD_DEFAULT, argv[i]))
			puts(argv[i]);
#ifdef WITH_WEAK_SYMBOLS
	printf("%d%d%d%d%d\n", !!mallocx, !!sdallocx, !!tc_free, !!free_sized,
	       !!__libc_free);
#endif
	if (argc > 1)
		return 0;
#define CALL(name, ...) by_##name();
#include CALLS
	return 0;
}
