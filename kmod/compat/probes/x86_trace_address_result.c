// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The callback of dump_trace() can stop it.
 *
 * Exports: dump_trace
 * Absent: void value|invalid operands
 */
#include <asm/stacktrace.h>

int probe(struct stacktrace_ops *ops);
int probe(struct stacktrace_ops *ops)
{
	return ops->address(NULL, 0, 0) + 1;
}
