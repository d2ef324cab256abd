// SPDX-License-Identifier: GPL-2.0-or-later
/* Each x86-64 entry saves every register. */
#if !defined(CONFIG_ARCH_HAS_SYSCALL_WRAPPER) && !defined(CONFIG_UNWINDER_ORC)
#error "system calls may take the fast path"
#endif
/* It came with the removal of the fast path. */
#include <linux/nospec.h>
