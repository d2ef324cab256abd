// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Wraps C++'s new, since that of jemalloc and tcmalloc does not call malloc().
 * Exceptions pass through it, so it is compiled by itself, always with unwind tables.
 */
#include "wrapped.h"

/*
 * A third argument is only ever a reference to std::nothrow, which nothing reads.
 * @caller takes its place, so that on every CPU the hooks can end in a jump.
 */
static SLOW_HOOK void *new_block(size_t size, uintptr_t second, void *caller,
				 enum wrapped form)
{
	wrapped_fn *real = next[form] ?: cxx_resolve_late(caller, form);
	size_t before = this_thread.remaining;
	void *block = real(size, second, (uintptr_t)caller);

	/*
	 * libstdc++ has called malloc(), which has counted the block. Counting is not
	 * paused for that, since the call may throw.
	 */
	if (this_thread.remaining != before)
		return block;
	return count_bytes(size) ? sample_block(block, size) : block;
}

#define DEFINE_NEW(name, symbol)                                            \
	HOOK void *hook_##name(uintptr_t size, uintptr_t second,            \
			       uintptr_t third)                             \
	{                                                                   \
		return new_block(size, second, __builtin_return_address(0), \
				 NEXT_##name);                              \
	}

ALL_NEW(DEFINE_NEW)
ALL_NEW(DEFINE_EXPORT)
