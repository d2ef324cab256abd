// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * 32-bit ARM's unwinder starts from any frame, and shows each one.
 *
 * Exports: walk_stackframe
 * Absent: conflicting types for .*walk_stackframe
 */
#include <asm/stacktrace.h>

void walk_stackframe(struct stackframe *frame,
		     int (*fn)(struct stackframe *, void *), void *data);
