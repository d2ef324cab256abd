/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The headers that every kernel has. The module and each probe start with them,
 * so a probe finds a name wherever a vendor has put it.
 */
#ifndef EHPROF_COMPAT_HEADERS_H
#define EHPROF_COMPAT_HEADERS_H

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hardirq.h>
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#endif
