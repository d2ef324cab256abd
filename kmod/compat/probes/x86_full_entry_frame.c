// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each x86-64 entry saves every register.
 *
 * Absent: the fast path|linux/nospec.h
 */
#if !defined(CONFIG_ARCH_HAS_SYSCALL_WRAPPER) &&   \
	!defined(CONFIG_UNWINDER_ORC) &&           \
	!defined(CONFIG_UNWINDER_FRAME_POINTER) && \
	!defined(CONFIG_UNWINDER_GUESS)
#error "system calls may take the fast path"
#endif
/* It came with the removal of the fast path. */
#include <linux/nospec.h>
