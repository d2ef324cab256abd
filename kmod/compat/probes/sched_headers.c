// SPDX-License-Identifier: GPL-2.0-or-later
/* <linux/sched.h> is split into parts. */
#include <linux/sched/task_stack.h>
