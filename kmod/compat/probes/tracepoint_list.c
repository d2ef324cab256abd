// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tracepoints are hooked by address, not by name.
 *
 * Exports: for_each_kernel_tracepoint
 */
