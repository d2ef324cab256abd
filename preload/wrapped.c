// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the functions that the hooks pass their calls on to. */
#include "wrapped.h"

#define AS_SYMBOL(name, symbol) symbol "\0"
#define AS_CASE(name, symbol) \
	case NEXT_##name:     \
		return (uintptr_t)hook_##name;

void *next[NR_WRAPPED] = {
	[NEXT_free] = first_free, [NEXT_malloc] = first_malloc
};

static const char *symbol_after(const char *symbol)
{
	return symbol + __builtin_strlen(symbol) + 1;
}

const char *wrapped_symbol(enum wrapped which)
{
	const char *symbol = ALL_WRAPPED(AS_SYMBOL);

	for (int i = 0; i < (int)which; i++)
		symbol = symbol_after(symbol);
	return symbol;
}

/* Starting a thread allocates, so there is only one at the first call. */
void wrapped_resolve(void)
{
	static bool has_begun;

	if (has_begun)
		return;
	has_begun = true;
	KEEP_ERRNO;

	for (int i = 0; i < NEXT_pvalloc; i++)
		next[i] = find_symbol(NEXT_OBJECT, wrapped_symbol(i));
	next[NEXT_aligned_alloc] = next[NEXT_aligned_alloc] ?:
							      next[NEXT_memalign];
}

/* A name that is not found would leave an error for the program's dlerror(). */
void wrapped_resolve_symbol(const char *wanted)
{
	const char *symbol = wrapped_symbol(0);

	for (int i = 0; i < NR_WRAPPED; i++, symbol = symbol_after(symbol)) {
		const char *rest = skip_prefix(wanted, symbol);

		if (rest && !*rest && !next[i])
			next[i] = find_symbol(NEXT_OBJECT, symbol);
	}
}

/* A table would need a relocation for each, which is larger. */
static uintptr_t hook_address(int which)
{
	switch (which) {
		ALL_WRAPPED(AS_CASE)
	}
	return 0;
}

uintptr_t wrapped_hook_of(uintptr_t address)
{
	for (int i = 0; i < NR_WRAPPED; i++)
		if ((uintptr_t)next[i] == address)
			return hook_address(i);
	return 0;
}
