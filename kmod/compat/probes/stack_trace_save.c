// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Kernel stacks come in a plain array.
 *
 * Exports: stack_trace_save
 */
