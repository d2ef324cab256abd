/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The functions that allocate, move or free memory. Each NAME has a hook_NAME(),
 * and the function that the hook passes the call on to is next[NEXT_NAME].
 */
#ifndef EHPROF_WRAPPED_H
#define EHPROF_WRAPPED_H

#include "preload.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* clang-format off */
/* Every C library has these. free() must be known before malloc() gives a block. */
#define STANDARD_FUNCTIONS(each) \
	each(free, "free") \
	each(realloc, "realloc") \
	each(calloc, "calloc") \
	each(malloc, "malloc") \
	each(memalign, "memalign") \
	each(aligned_alloc, "aligned_alloc") \
	each(posix_memalign, "posix_memalign") \
	each(valloc, "valloc") \
	each(munmap, "munmap") \
	each(mremap, "mremap")

/*
 * Only some allocators have these, and programs test for them, so the library does
 * not export them. redirect.c brings their calls here.
 */
#define OPTIONAL_ALLOCATORS(each) \
	each(pvalloc, "pvalloc") \
	each(mallocx, "mallocx") \
	each(rallocx, "rallocx") \
	each(xallocx, "xallocx") \
	each(tc_malloc_skip_new_handler, "tc_malloc_skip_new_handler")
#define OPTIONAL_FREES(each) \
	each(dallocx, "dallocx") \
	each(sdallocx, "sdallocx") \
	each(free_sized, "free_sized") \
	each(free_aligned_sized, "free_aligned_sized") \
	each(tc_free_sized, "tc_free_sized")

#define NEW_FORMS(each, name, prefix) \
	each(name##_plain, prefix SIZE) \
	each(name##_nothrow, prefix SIZE NOTHROW) \
	each(name##_aligned, prefix SIZE ALIGNED) \
	each(name##_aligned_nothrow, prefix SIZE ALIGNED NOTHROW)
#define DELETE_FORMS(each, name, prefix) \
	each(name##_plain, prefix) \
	each(name##_sized, prefix SIZE) \
	each(name##_nothrow, prefix NOTHROW) \
	each(name##_aligned, prefix ALIGNED) \
	each(name##_sized_aligned, prefix SIZE ALIGNED) \
	each(name##_aligned_nothrow, prefix ALIGNED NOTHROW)
#define ALL_NEW(each) \
	NEW_FORMS(each, new, "_Znw") NEW_FORMS(each, new_array, "_Zna")
#define ALL_DELETE(each) \
	DELETE_FORMS(each, delete, "_ZdlPv") \
	DELETE_FORMS(each, delete_array, "_ZdaPv")

#define ALL_WRAPPED(each) \
	STANDARD_FUNCTIONS(each) OPTIONAL_ALLOCATORS(each) OPTIONAL_FREES(each) \
	ALL_NEW(each) ALL_DELETE(each)
/* clang-format on */

#define AS_NUMBER(name, symbol) NEXT_##name,

enum wrapped {
	ALL_WRAPPED(AS_NUMBER) NR_WRAPPED
};

/* None but mremap() takes more than three words, and each ignores any surplus. */
typedef void *wrapped_fn(uintptr_t first, uintptr_t second, uintptr_t third);

#pragma GCC visibility push(hidden)

extern void *next[NR_WRAPPED];

/* Calls it with its own type, which is that of its hook. */
#define NEXT(name) ((__typeof__(hook_##name) *)next[NEXT_##name])

/* A hook's own name always means this library's code, as the export may not. */
#define EXPORT_HOOK(name, symbol)                                    \
	EXPORT __typeof__(hook_##name) export_##name __asm__(symbol) \
		__attribute__((alias("hook_" #name)))

#define DEFINE_EXPORT(name, symbol) EXPORT_HOOK(name, symbol);
#define DECLARE_NEW_HOOK(name, symbol) wrapped_fn hook_##name;
#define DECLARE_HOOK(name, symbol) INTERNAL wrapped_fn hook_##name;

INTERNAL void hook_free(void *block);
INTERNAL void *hook_realloc(void *old, size_t size);
INTERNAL void *hook_calloc(size_t count, size_t size);
INTERNAL void *hook_malloc(size_t size);
INTERNAL void *hook_memalign(size_t alignment, size_t size);
INTERNAL void *hook_aligned_alloc(size_t alignment, size_t size);
INTERNAL int hook_posix_memalign(void **out, size_t alignment, size_t size);
INTERNAL void *hook_valloc(size_t size);
INTERNAL int hook_munmap(void *address, size_t size);
INTERNAL void *hook_mremap(void *old, size_t old_size, size_t size, int flags,
			   ...);
INTERNAL void *hook_pvalloc(size_t size);
INTERNAL void *hook_mallocx(size_t size, int flags);
INTERNAL void *hook_rallocx(void *old, size_t size, int flags);
INTERNAL size_t hook_xallocx(void *block, size_t size, size_t extra, int flags);
INTERNAL void *hook_tc_malloc_skip_new_handler(size_t size);
OPTIONAL_FREES(DECLARE_HOOK)
ALL_NEW(DECLARE_NEW_HOOK)
ALL_DELETE(DECLARE_HOOK)

/* wrapped.c */
INTERNAL const char *wrapped_symbol(enum wrapped which);
/* Finds the standard functions, once. */
INTERNAL void wrapped_resolve(void);
/* Finds the function called @symbol, if that is wrapped. It must exist. */
INTERNAL void wrapped_resolve_symbol(const char *symbol);
/* The hook that passes its calls on to @address, or 0. */
INTERNAL uintptr_t wrapped_hook_of(uintptr_t address);

/* allocator_hooks.c. The first two stand in until the real ones are known. */
INTERNAL void *first_malloc(size_t size);
INTERNAL void first_free(void *block);
INTERNAL void allocator_choose_fast_paths(void);
INTERNAL void allocator_detect_old_musl(void);
void *sample_block(void *block, size_t size);

/* cxx_hooks.c */
INTERNAL void cxx_resolve(void);
/* For a form that was not found at the start. @caller may be NULL. */
void *cxx_resolve_late(void *caller, enum wrapped form);

/* redirect.c. Returns false if some calls still pass the library by. */
INTERNAL bool redirect_allocator(void);

#pragma GCC visibility pop

#endif
