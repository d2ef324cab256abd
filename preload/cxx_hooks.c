// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the C++ runtime, and wraps delete, since that of jemalloc and tcmalloc does
 * not call free(). Their other ways to free are wrapped alike.
 */
#include "wrapped.h"

#include <dlfcn.h>

#define NR_NEW_FORMS (NEXT_new_array_plain - NEXT_new_plain)

static void resolve_in(void *handle)
{
	for (int form = NEXT_new_plain; form < NR_WRAPPED; form++) {
		void *found = load(&next[form]) ?:
				      find_symbol(handle, wrapped_symbol(form));

		if (!found && form == NEXT_new_plain)
			return;
		store(&next[form], found);
	}
}

void cxx_resolve(void)
{
	resolve_in(NEXT_OBJECT);
}

/*
 * The runtime came later, perhaps with a plugin and out of sight of the program.
 * The handle stays open, so that it is not unloaded under its other users.
 */
static void resolve_for(void *caller, enum wrapped form)
{
	static const char runtimes[][16] = { "libstdc++.so.6", "libc++.so.1" };
	void *handle;
	Dl_info info;
	KEEP_ERRNO;

	cxx_resolve();
	for (size_t i = 0; i < 3 && !load(&next[form]); i++) {
		if (i == 2 && !dladdr(caller, &info))
			break;
		handle = dlopen(i < 2 ? runtimes[i] : info.dli_fname,
				RTLD_LAZY | RTLD_NOLOAD);
		if (handle)
			resolve_in(handle);
	}
	dlerror();
}

static HOOK void *plain_new(uintptr_t size, uintptr_t second, uintptr_t third)
{
	return malloc(size ?: 1);
}

static HOOK void *aligned_new(uintptr_t size, uintptr_t alignment,
			      uintptr_t third)
{
	return memalign(alignment, size ?: 1);
}

static void *plain_delete(uintptr_t block, uintptr_t second, uintptr_t third)
{
	free((void *)block);
	return NULL;
}

/*
 * A plugin can hold a runtime of its own, and leave no trace of itself if it jumps
 * here. Such a runtime uses malloc() too.
 */
NOINLINE void *cxx_resolve_late(void *caller, enum wrapped form)
{
	resolve_for(caller, form);
	if (load(&next[form]))
		return load(&next[form]);
	if (form >= NEXT_delete_plain)
		return plain_delete;
	return (form - NEXT_new_plain) % NR_NEW_FORMS >=
			       NEXT_new_aligned - NEXT_new_plain ?
		       aligned_new :
		       plain_new;
}

/* The new that gave the block has found its runtime's delete too. */
static NOINLINE void *delete_block(uintptr_t block, uintptr_t second,
				   uintptr_t third, enum wrapped form)
{
	wrapped_fn *real = next[form] ?: cxx_resolve_late(NULL, form);

	if (may_be_sampled((void *)block))
		pool_end_block(blocks_remove((void *)block));
	return real(block, second, third);
}

#define DEFINE_DELETE(name, symbol)                                           \
	void *hook_##name(uintptr_t block, uintptr_t second, uintptr_t third) \
	{                                                                     \
		return delete_block(block, second, third, NEXT_##name);       \
	}

ALL_DELETE(DEFINE_DELETE)
OPTIONAL_FREES(DEFINE_DELETE)
ALL_DELETE(DEFINE_EXPORT)

#ifdef __arm__
/*
 * The compiler refers to these from every unwind table, only to have libgcc
 * linked. An unwinder calls its own.
 */
__asm__(".globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1\n"
	".hidden __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1\n"
	".pushsection .text\n"
	"__aeabi_unwind_cpp_pr0: __aeabi_unwind_cpp_pr1: .popsection");
#endif
