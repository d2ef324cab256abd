// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * <linux/sched.h> is split into parts.
 *
 * Absent: linux/sched/task_stack.h
 */
#include <linux/sched/task_stack.h>
