# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# What probe.sh asks of a kernel. Each probe gives HAVE_NAME, 1 or 0:
#
#   exports NAME SYMBOL...
#       0 unless the kernel exports each SYMBOL.
#   compiles NAME ABSENT CODE [SYMBOL]...
#       Likewise, and CODE is compiled after headers.h. 0 if every error matches
#       the extended regular expression ABSENT.
#
# Any other failure stops the build, since a wrong 0 can give wrong stacks. A NAME
# that starts with x86_, arm_, arm64_ or mips_ gives 0 on other architectures.

# arm64 tells whether it has an interrupt for irq_work by a variable that it does not export.
compiles arm64_cross_call '__smp_cross_call' '
#include <asm/smp.h>
void *probe = &__smp_cross_call;'

# A thread's saved TLS register is in a part of its own.
compiles arm64_thread_uw 'uw' 'int size = sizeof(((struct thread_struct *)0)->uw);'

# 32-bit ARM can fill in its unwinder's first frame.
compiles arm_get_current_stackframe 'arm_get_current_stackframe' '
#include <asm/stacktrace.h>
void *probe = arm_get_current_stackframe;' walk_stackframe

# 32-bit ARM's unwinder starts from any frame, and shows each one.
compiles arm_walk_stackframe 'conflicting types for .*walk_stackframe' '
#include <asm/stacktrace.h>
void walk_stackframe(struct stackframe *frame,
		     int (*fn)(struct stackframe *, void *), void *data);' walk_stackframe

# A version 2 control group has an id that no later one gets.
compiles cgroup_id 'cgroup_id|dfl_cgrp|css_set|incomplete type' '
#include <linux/cgroup.h>
struct css_set;
u64 probe(struct css_set *set);
u64 probe(struct css_set *set)
{
	return cgroup_id(set->dfl_cgrp);
}'

# CPU hotplug is a state machine, not a notifier chain.
exports cpuhp __cpuhp_setup_state

# The inode under an overlay can be looked up.
compiles d_real_inode 'd_real_inode' 'void *probe = d_real_inode;'

# RHEL 8 counts a task's execs in an extension of struct task_struct.
compiles exec_id_apart 'task_struct_rh|self_exec_id' \
	'int size = sizeof(((struct task_struct *)0)->task_struct_rh->self_exec_id);'

# A file under an overlay keeps the overlay's path apart.
exports file_user_path backing_file_user_path

# A file can be reused at once, so the kernel has a function to take it safely.
exports get_file_rcu get_file_rcu

# An hrtimer can ask for hard interrupt on a real-time kernel.
compiles hrtimer_hard 'HRTIMER_MODE_REL_PINNED_HARD' \
	'int probe = HRTIMER_MODE_REL_PINNED_HARD;'

# An hrtimer gets its callback when it is set up.
exports hrtimer_setup hrtimer_setup

# An inode's ctime is behind a function.
compiles inode_get_ctime 'inode_get_ctime' 'void *probe = inode_get_ctime;'

# An inode's mtime is behind a function.
compiles inode_get_mtime 'inode_get_mtime' 'void *probe = inode_get_mtime;'

# Every architecture that can raises an interrupt for an irq_work.
compiles irq_work_interrupt 'arch_irq_work_has_interrupt' '
bool probe(void);
bool probe(void)
{
	return arch_irq_work_has_interrupt();
}'

# Reading kernel memory that may be absent has its present name.
exports kernel_nofault copy_from_kernel_nofault

# A stack grows under the mmap lock for writing, which expand_stack() takes.
compiles locked_stack_growth 'the older one returns a status' '
_Static_assert(__same_type(expand_stack(NULL, 0), (struct vm_area_struct *)0),
	       "the older one returns a status");'

# Mappings are in a maple tree, with no cache in front.
compiles maple_tree 'mm_mt' '
int size = sizeof(((struct mm_struct *)0)->mm_mt);' mt_find

# A page can be read at the cache colour that its process sees.
exports mips_copy_from_user_page copy_from_user_page

# The vDSO of MIPS is an ELF image, and not just two trampolines.
compiles mips_vdso_image 'vdso' '
#include <asm/abi.h>
int size = sizeof(((struct mips_abi *)0)->vdso);'

# The mmap lock has functions of its own.
compiles mmap_lock 'mmap_lock' 'int size = sizeof(((struct mm_struct *)0)->mmap_lock);'

# The monotonic clock can be read without a retry loop.
exports mono_fast_clock ktime_get_mono_fast_ns

# Page tables can have five levels.
compiles p4d 'p4d_t' 'p4d_t *probe;'

# The architecture's own copy from user memory has a common name.
compiles raw_copy_from_user 'raw_copy_from_user' \
	'static inline long probe(void) { return raw_copy_from_user(NULL, NULL, 0); }'

# <linux/sched.h> is split into parts.
compiles sched_headers 'linux/sched/task_stack.h' '#include <linux/sched/task_stack.h>'

# A wake is reported on the CPU of the task that asks for it.
compiles sched_waking 'trace_sched_waking' '
#include <trace/events/sched.h>
void *probe = trace_sched_waking;'

# A special mapping can have a description, and a name.
compiles special_mapping 'vm_special_mapping|named .{1,3}name' '
int size = sizeof(struct vm_special_mapping) +
	   sizeof(((struct vm_operations_struct *)0)->name);'

# Kernel stacks come in a plain array.
exports stack_trace_save stack_trace_save

# sched_switch says whether the task was preempted, and no more.
compiles switch_preempt 'too (many|few) arguments' '
#include <trace/events/sched.h>
void probe(void);
void probe(void)
{
	trace_sched_switch(0, NULL, NULL);
}'

# sched_switch gives the state of the task too.
compiles switch_state 'too (many|few) arguments' '
#include <trace/events/sched.h>
void probe(void);
void probe(void)
{
	trace_sched_switch(0, NULL, NULL, 0);
}'

# Code with preemption off has a grace period of its own.
exports synchronize_sched synchronize_sched

# A task's state has underscores in its name.
compiles task_state_renamed '__state' 'int size = sizeof(((struct task_struct *)0)->__state);'

# Tracepoints are hooked by address, not by name.
exports tracepoint_list for_each_kernel_tracepoint

# A mapping notes when it was last changed.
compiles vma_lock_seq 'vm_lock_seq' \
	'int size = sizeof(((struct vm_area_struct *)0)->vm_lock_seq);'

# The links of a wait queue have their present names.
compiles wait_queue_entry 'head' 'int size = sizeof(((wait_queue_head_t *)0)->head);'

# A workqueue has to say that it is bound to CPUs.
compiles wq_percpu 'WQ_PERCPU' 'int probe = WQ_PERCPU;'

# A thread's saved TLS base is named for what it is.
compiles x86_fsbase 'fsbase' 'int size = sizeof(((struct thread_struct *)0)->fsbase);'

# Each x86-64 entry saves every register.
compiles x86_full_entry_frame 'the fast path|linux/nospec.h' '
#if !defined(CONFIG_ARCH_HAS_SYSCALL_WRAPPER) &&   \
	!defined(CONFIG_UNWINDER_ORC) &&           \
	!defined(CONFIG_UNWINDER_FRAME_POINTER) && \
	!defined(CONFIG_UNWINDER_GUESS)
#error "system calls may take the fast path"
#endif
/* It came with the removal of the fast path. */
#include <linux/nospec.h>'

# A system call keeps the user's rsp outside pt_regs.
compiles x86_old_rsp 'usersp' 'int size = sizeof(((struct thread_struct *)0)->usersp);'

# The x86 unwinder goes a frame at a time.
exports x86_unwind_start __unwind_start unwind_next_frame

# An address space knows which vDSO it has.
compiles x86_vdso_image 'vdso_image' \
	'int size = sizeof(((struct mm_struct *)0)->context.vdso_image);'
