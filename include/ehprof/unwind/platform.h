/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the unwinder takes from its host: integer types and one load. */
#ifndef EHPROF_UNWIND_PLATFORM_H
#define EHPROF_UNWIND_PLATFORM_H

#ifdef __KERNEL__
#include <linux/bitops.h>
#include <linux/math64.h>
#include <linux/string.h>
#include <linux/types.h>
#include <linux/uaccess.h>

/*
 * ehprof_load() loads @value from @where, inside a memory range that the host vouched
 * for. It gives 0, or nonzero if the page is absent. Page faults are disabled.
 *
 * On x86 most of its cost lies in opening user memory, and in a speculation barrier.
 * So a run of loads can open it once, if it makes no call until it has closed it. Each
 * address must then be masked by ehprof_nospec_mask() of the test that let it pass.
 */
#if defined(CONFIG_X86) && defined(CONFIG_CC_HAS_ASM_GOTO_OUTPUT) && \
	defined(__uaccess_begin_nospec) && defined(unsafe_get_user)
#define ehprof_memory_open() __uaccess_begin()
#define ehprof_memory_close() __uaccess_end()
#define ehprof_nospec_mask array_index_mask_nospec
#define ehprof_open_load(value, where)                                     \
	({                                                                 \
		__label__ absent;                                          \
		int failed = 1;                                            \
                                                                           \
		unsafe_get_user(value,                                     \
				(const __typeof__(value) __user *)(where), \
				absent);                                   \
		failed = 0;                                                \
absent:                                                                    \
		failed;                                                    \
	})
/* The same steps as __get_user(), which x86 makes a call. */
#define ehprof_load(value, where)                           \
	({                                                  \
		int is_absent;                              \
                                                            \
		__uaccess_begin_nospec();                   \
		is_absent = ehprof_open_load(value, where); \
		__uaccess_end();                            \
		is_absent;                                  \
	})
#else
#define ehprof_load(value, where) \
	__get_user(value, (const __typeof__(value) __user *)(where))
#endif
/*
 * What holds for every task on this host, and spares the fast path some steps:
 * a call pushes a plain return address, and instructions are not aligned.
 */
#define EHPROF_CALLS_PUSH IS_ENABLED(CONFIG_X86)
#define EHPROF_UNALIGNED_CODE IS_ENABLED(CONFIG_X86)
#define ehprof_range_bias(range) 0UL /* memory is read where it lies */
#define ehprof_lowest_bit(mask) ((unsigned int)__ffs(mask))
#define ehprof_divide div64_u64
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* musl lacks it, and so do old kernel headers. */
#include <linux/stddef.h>
#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define ehprof_load(value, where) \
	(memcpy(&(value), (const void *)(where), sizeof(value)), 0)
#define EHPROF_CALLS_PUSH 0
#define EHPROF_UNALIGNED_CODE 0
#define ehprof_range_bias(range) ((range)->bias)
#define ehprof_lowest_bit(mask) ((unsigned int)__builtin_ctz(mask))
#define ehprof_divide(number, divisor) ((number) / (divisor))
#endif

#ifndef ehprof_open_load
#define ehprof_memory_open() ((void)0)
#define ehprof_memory_close() ((void)0)
#define ehprof_nospec_mask(index, size) (~0UL)
#define ehprof_open_load ehprof_load
#endif

#define ehprof_noinline __attribute__((__noinline__))
#define ehprof_rarely(condition) __builtin_expect(!!(condition), 0)

#endif
