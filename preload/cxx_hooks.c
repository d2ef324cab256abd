// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Wraps C++'s new and delete, since those of jemalloc and tcmalloc do not call
 * malloc() and free().
 */
#include "preload.h"

#include <dlfcn.h>
#include <malloc.h>

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* Each takes a size or a block, and up to two more words. */
#define NEW_FORMS(each, name, prefix)                             \
	each(name##_plain, prefix SIZE)                           \
		each(name##_nothrow, prefix SIZE NOTHROW)         \
			each(name##_aligned, prefix SIZE ALIGNED) \
				each(name##_aligned_nothrow,      \
				     prefix SIZE ALIGNED NOTHROW)
#define DELETE_FORMS(each, name, prefix)                                  \
	each(name##_plain, prefix) each(name##_sized, prefix SIZE)        \
		each(name##_nothrow, prefix NOTHROW) each(name##_aligned, \
							  prefix ALIGNED) \
			each(name##_sized_aligned, prefix SIZE ALIGNED)   \
				each(name##_aligned_nothrow,              \
				     prefix ALIGNED NOTHROW)
#define ALL_NEW(each) \
	NEW_FORMS(each, new, "_Znw") NEW_FORMS(each, new_array, "_Zna")
#define ALL_DELETE(each)                     \
	DELETE_FORMS(each, delete, "_ZdlPv") \
	DELETE_FORMS(each, delete_array, "_ZdaPv")

#define AS_NUMBER(name, symbol) FORM_##name,
#define AS_SYMBOL(name, symbol) symbol "\0"

enum form {
	ALL_NEW(AS_NUMBER) ALL_DELETE(AS_NUMBER) NR_FORMS
};

typedef void *form_fn(uintptr_t first, uintptr_t second, uintptr_t third);

static const char symbols[] = ALL_NEW(AS_SYMBOL) ALL_DELETE(AS_SYMBOL);
static form_fn *next[NR_FORMS];

static void resolve_in(void *handle)
{
	const char *symbol = symbols;

	for (int form = 0; form < NR_FORMS; form++) {
		form_fn *found = load(&next[form]) ?:
						     find_symbol(handle, symbol);

		if (!found && !form)
			return;
		store(&next[form], found);
		symbol += __builtin_strlen(symbol) + 1;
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
static void resolve_for(void *caller, enum form form)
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
static __attribute__((noinline)) form_fn *resolve(void *caller, enum form form)
{
	resolve_for(caller, form);
	if (load(&next[form]))
		return load(&next[form]);
	if (form >= FORM_delete_plain)
		return plain_delete;
	return form % FORM_new_array_plain >= FORM_new_aligned ? aligned_new :
								 plain_new;
}

static SLOW_HOOK void *new_block(size_t size, uintptr_t second, uintptr_t third,
				 enum form form, void *caller)
{
	form_fn *real = next[form] ?: resolve(caller, form);

	return COUNTED(real(size, second, third), size);
}

static __attribute__((noinline)) void *
delete_block(uintptr_t block, uintptr_t second, uintptr_t third, enum form form,
	     void *caller)
{
	if (may_be_sampled((void *)block))
		end_block((void *)block);
	return (next[form] ?: resolve(caller, form))(block, second, third);
}

#define DEFINE(name, symbol, place, shared)                                  \
	EXPORT form_fn name __asm__(symbol);                                 \
	place void *name(uintptr_t first, uintptr_t second, uintptr_t third) \
	{                                                                    \
		return shared(first, second, third, FORM_##name,             \
			      __builtin_return_address(0));                  \
	}
#define DEFINE_NEW(name, symbol) DEFINE(name, symbol, HOOK, new_block)
#define DEFINE_DELETE(name, symbol) DEFINE(name, symbol, , delete_block)

ALL_NEW(DEFINE_NEW)
ALL_DELETE(DEFINE_DELETE)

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
