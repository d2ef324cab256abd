/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives every kernel the newest one's names. Where the meaning differs too, an
 * ehprof_ function hides the difference. Include it in place of <linux/sched.h>
 * and its kin.
 */
#ifndef EHPROF_COMPAT_H
#define EHPROF_COMPAT_H

#include "compat/generated/features.h"

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#if HAVE_SCHED_HEADERS
#include <linux/sched/clock.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>
#endif

#ifndef READ_ONCE
#define READ_ONCE(x) ACCESS_ONCE(x)
#endif
#ifndef WRITE_ONCE
#define WRITE_ONCE(x, value) (ACCESS_ONCE(x) = (value))
#endif

#ifndef smp_load_acquire
#define smp_load_acquire(p)                             \
	({                                              \
		typeof(*(p)) value__ = READ_ONCE(*(p)); \
		smp_mb();                               \
		value__;                                \
	})
#define smp_store_release(p, value)      \
	do {                             \
		smp_mb();                \
		WRITE_ONCE(*(p), value); \
	} while (0)
#endif

#if !HAVE_MMAP_LOCK
#define mmap_read_lock(mm) down_read(&(mm)->mmap_sem)
#define mmap_read_trylock(mm) down_read_trylock(&(mm)->mmap_sem)
#define mmap_read_unlock(mm) up_read(&(mm)->mmap_sem)
#endif

#if !HAVE_SCHED_HEADERS
#define mmgrab(mm) atomic_inc(&(mm)->mm_count)
#define mmget_not_zero(mm) atomic_inc_not_zero(&(mm)->mm_users)
#endif

#if !HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) \
	do {                                        \
		hrtimer_init(timer, clock, mode);   \
		(timer)->function = (callback);     \
	} while (0)
#endif

/* Tasks that have an address space but never run its code. */
#define EHPROF_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER)

/* An irq_work that runs in hard interrupt on a real-time kernel too. */
#define ehprof_init_hard_irq_work(work, callback) \
	(*(work) = IRQ_WORK_INIT_HARD(callback))

/* mmput() that, where it can, leaves the teardown to another thread. */
#define ehprof_mmput(mm) mmput_async(mm)

static inline u64 ehprof_ctime_ns(const struct inode *inode)
{
	return (u64)inode->i_ctime.tv_sec * NSEC_PER_SEC +
	       inode->i_ctime.tv_nsec;
}

static inline u64 ehprof_mtime_ns(const struct inode *inode)
{
	return (u64)inode->i_mtime.tv_sec * NSEC_PER_SEC +
	       inode->i_mtime.tv_nsec;
}

/* The first mapping that ends above @address. Needs the mmap lock. */
static inline struct vm_area_struct *ehprof_find_vma(struct mm_struct *mm,
						     unsigned long address)
{
#if HAVE_MAPLE_TREE
	return find_vma(mm, address);
#else
	/* find_vma() reads a cache that an interrupt can find half updated. */
	struct rb_node *node = mm->mm_rb.rb_node;
	struct vm_area_struct *found = NULL, *vma;

	while (node) {
		vma = rb_entry(node, struct vm_area_struct, vm_rb);
		if (vma->vm_end <= address) {
			node = node->rb_right;
			continue;
		}
		found = vma;
		if (vma->vm_start <= address)
			break;
		node = node->rb_left;
	}
	return found;
#endif
}

/* Whether the kernel, and no file or program, fills this executable mapping. */
static inline bool ehprof_is_special_mapping(const struct vm_area_struct *vma)
{
	return !vma->vm_file && vma->vm_ops && vma->vm_flags & VM_DONTEXPAND &&
	       vma->vm_flags & VM_EXEC;
}

#endif
