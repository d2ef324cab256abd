// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Code with preemption off has a grace period of its own.
 *
 * Exports: synchronize_sched
 */
