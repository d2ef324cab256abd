// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * 32-bit ARM can fill in its unwinder's first frame.
 *
 * Exports: walk_stackframe
 * Absent: arm_get_current_stackframe
 */
#include <asm/stacktrace.h>

void *probe = arm_get_current_stackframe;
