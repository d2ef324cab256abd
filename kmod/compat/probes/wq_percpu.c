// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A workqueue has to say that it is bound to CPUs.
 *
 * Absent: WQ_PERCPU
 */
#include <linux/workqueue.h>

int probe = WQ_PERCPU;
