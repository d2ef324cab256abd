/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives every kernel the newest one's names. Where the meaning differs too, an
 * ehprof_ function hides the difference. Include it in place of <linux/sched.h>
 * and its kin.
 */
#ifndef EHPROF_COMPAT_H
#define EHPROF_COMPAT_H

#include "compat/generated/features.h"
#include "compat/headers.h"

#if HAVE_SCHED_HEADERS
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>
#endif
#if HAVE_X86_VDSO_IMAGE
#include <asm/vdso.h>
#endif

/* Its work queues take sleeping locks, which the interrupt may not. */
#ifdef CONFIG_PREEMPT_RT_FULL
#error "ehprof cannot run safely with CONFIG_PREEMPT_RT_FULL: use a real-time kernel of 5.4 or later"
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

/* Assertions of a context or a lock, which only a kernel with lockdep checks. */
#ifdef CONFIG_PROVE_LOCKING
#define ehprof_assert(condition) WARN_ON_ONCE(debug_locks && !(condition))
#else
#define ehprof_assert(condition) ((void)0)
#endif

/* On old kernels, pagefault_disable() only raises the preemption count. */
#ifndef faulthandler_disabled
#define faulthandler_disabled() in_atomic()
#endif

/* On a real-time kernel, releasing the mmap lock can turn interrupts on. */
#define EHPROF_MAY_LOCK_MAPPINGS (!IS_ENABLED(CONFIG_PREEMPT_RT))

/* Unlike mmap_assert_locked(), this costs nothing without lockdep. */
#if HAVE_MMAP_LOCK
#define ehprof_assert_mmap_locked(mm) lockdep_assert_held(&(mm)->mmap_lock)
#else
#define ehprof_assert_mmap_locked(mm) lockdep_assert_held(&(mm)->mmap_sem)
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

#if !HAVE_HRTIMER_HARD
#define HRTIMER_MODE_REL_HARD HRTIMER_MODE_REL
#define HRTIMER_MODE_REL_PINNED_HARD HRTIMER_MODE_REL_PINNED
#endif

#if !HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef EPOLLIN
#define __poll_t unsigned int
#define EPOLLIN POLLIN
#define EPOLLRDNORM POLLRDNORM
#endif

/*
 * The inode that holds a file's bytes, which under an overlay is not its dentry's.
 * Overlays that are older than d_real_inode() put it in the file itself.
 */
#if HAVE_D_REAL_INODE
#define ehprof_real_inode(file) d_real_inode((file)->f_path.dentry)
#else
#define ehprof_real_inode(file) file_inode(file)
#endif

#if HAVE_EXEC_ID_APART
#define ehprof_exec_count(task) ((task)->task_struct_rh->self_exec_id)
#else
#define ehprof_exec_count(task) ((task)->self_exec_id)
#endif

#if !HAVE_FILE_USER_PATH
#define file_user_path(file) (&(file)->f_path)
#endif

#if !HAVE_KERNEL_NOFAULT
#define copy_from_kernel_nofault probe_kernel_read
#endif

#if !HAVE_RAW_COPY_FROM_USER
#define raw_copy_from_user __copy_from_user_inatomic
#endif

/*
 * sched_clock() would not do: on many boards it counts ticks, and so stands still
 * while interrupts are off. The older clock is safe too, since no caller is in an NMI.
 */
#if HAVE_MONO_FAST_CLOCK
#define ehprof_now_ns() ktime_get_mono_fast_ns()
#else
#define ehprof_now_ns() ((u64)ktime_to_ns(ktime_get()))
#endif

#if HAVE_VMA_LOCK_SEQ
#define ehprof_vma_change_count(vma) READ_ONCE((vma)->vm_lock_seq)
#else
#define ehprof_vma_change_count(vma) 0
#endif

/*
 * get_mm_exe_file(), which few kernels export. Under RCU, since another thread
 * can replace the file.
 */
static inline struct file *ehprof_get_exe_file(struct mm_struct *mm)
{
#if HAVE_GET_FILE_RCU
	return get_file_rcu(&mm->exe_file);
#else
	struct file *file = rcu_dereference(mm->exe_file);

	return file && atomic_long_inc_not_zero(&file->f_count) ? file : NULL;
#endif
}

#ifndef task_is_running
#define task_is_running(task) ((task)->state == TASK_RUNNING)
#endif

#if HAVE_TASK_STATE_RENAMED
#define ehprof_task_state(task) READ_ONCE((task)->__state)
#else
#define ehprof_task_state(task) READ_ONCE((task)->state)
#endif

#ifdef CONFIG_SMP
#define ehprof_task_on_cpu(task) READ_ONCE((task)->on_cpu)
#else
#define ehprof_task_on_cpu(task) ((task) == current)
#endif

#if HAVE_WAIT_QUEUE_ENTRY
#define ehprof_for_each_waiter(at, queue) \
	list_for_each_entry(at, &(queue)->head, entry)
#else
#define wait_queue_entry_t wait_queue_t
#define ehprof_for_each_waiter(at, queue) \
	list_for_each_entry(at, &(queue)->task_list, task_list)
#endif

#ifndef PF_IO_WORKER
#define PF_IO_WORKER 0
#endif
#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0
#endif

/* Tasks that have an address space but never run its code. */
#define EHPROF_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)

/* An irq_work that runs in hard interrupt on a real-time kernel too. */
static inline void
ehprof_init_hard_irq_work(struct irq_work *work,
			  void (*callback)(struct irq_work *))
{
#ifdef IRQ_WORK_INIT_HARD
	*work = IRQ_WORK_INIT_HARD(callback);
#else
	init_irq_work(work, callback);
#ifdef CONFIG_PREEMPT_RT
	/* This fits both types that the field has had: a long and an atomic_t. */
	work->flags = (typeof(work->flags)){ IRQ_WORK_HARD_IRQ };
#endif
#endif
}

/*
 * mmap_read_trylock() for an interrupt. The first kernels with a maple tree
 * grow a stack under the read lock and page_table_lock. A lookup that has
 * interrupted that would retry for ever on a dead node.
 */
static inline bool ehprof_mmap_trylock_in_irq(struct mm_struct *mm)
{
#if HAVE_MAPLE_TREE && !HAVE_LOCKED_STACK_GROWTH
	if (IS_ENABLED(CONFIG_SMP) ? spin_is_locked(&mm->page_table_lock) :
				     rwsem_is_locked(&mm->mmap_lock))
		return false;
#endif
#if defined(CONFIG_ARM) && !defined(CONFIG_CPU_HAS_ASID)
	/* Just after a switch, ARMv5 still has the last task's memory mapped. */
	if (cpu_get_pgd() != mm->pgd)
		return false;
#endif
	return mmap_read_trylock(mm);
}

/* Waits for all code that is running with preemption off. */
#if HAVE_SYNCHRONIZE_SCHED
#define ehprof_synchronize_handlers synchronize_sched
#else
#define ehprof_synchronize_handlers synchronize_rcu
#endif

#if !HAVE_INODE_GET_CTIME
#define inode_get_ctime(inode) ((inode)->i_ctime)
#endif
#if !HAVE_INODE_GET_MTIME
#define inode_get_mtime(inode) ((inode)->i_mtime)
#endif

/* The type of a time stamp has varied. */
#define ehprof_stamp_ns(stamp) \
	((u64)(stamp).tv_sec * NSEC_PER_SEC + (stamp).tv_nsec)
#define ehprof_ctime_ns(inode) ehprof_stamp_ns(inode_get_ctime(inode))
#define ehprof_mtime_ns(inode) ehprof_stamp_ns(inode_get_mtime(inode))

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

/* The mapping at @address, or NULL. Needs the mmap lock. */
static inline struct vm_area_struct *ehprof_vma_at(struct mm_struct *mm,
						   unsigned long address)
{
#if HAVE_MAPLE_TREE
	return vma_lookup(mm, address);
#else
	struct vm_area_struct *vma = ehprof_find_vma(mm, address);

	return vma && vma->vm_start <= address ? vma : NULL;
#endif
}

/*
 * Whether @vma is the start of code whose pages the kernel keeps for good. The
 * uprobes area is not: it is marked VM_IO, and its page dies with the process.
 */
static inline bool ehprof_is_special_mapping(const struct vm_area_struct *vma)
{
	unsigned long wanted = VM_DONTEXPAND | VM_READ | VM_EXEC;

	/* Old kernels number its pages as they do anonymous ones. */
	return !vma->vm_file && vma->vm_ops && vma->vm_private_data &&
	       (vma->vm_flags & (wanted | VM_IO)) == wanted &&
	       (!vma->vm_pgoff || vma->vm_pgoff == vma->vm_start >> PAGE_SHIFT);
}

/*
 * The kernel's own page @index of a mapping that ehprof_arch_is_vdso() accepts,
 * or NULL. It is never freed, and no process can have changed it.
 */
static inline struct page *ehprof_vdso_page(const struct vm_area_struct *vma,
					    unsigned int index)
{
#if HAVE_X86_VDSO_IMAGE
	const struct vdso_image *image = vma->vm_mm->context.vdso_image;

	if (!image || index >= image->size >> PAGE_SHIFT)
		return NULL;
	return virt_to_page((u8 *)image->data + index * PAGE_SIZE);
#else
	struct page **pages = vma->vm_private_data;

#if HAVE_SPECIAL_MAPPING
	/* They are NULL if only the mapping's fault handler knows them. */
	if (vma->vm_ops->name)
		pages = ((struct vm_special_mapping *)pages)->pages;
#endif
	return pages ? pages[index] : NULL;
#endif
}

#endif
