# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# The probes of one line of C: a name, its Absent pattern and that line.

# A thread's saved TLS register is in a part of its own.
compiles arm64_thread_uw 'uw' 'int size = sizeof(((struct thread_struct *)0)->uw);'

# The inode under an overlay can be looked up.
compiles d_real_inode 'd_real_inode' 'void *probe = d_real_inode;'

# RHEL 8 counts a task's execs in an extension of struct task_struct.
compiles exec_id_apart 'task_struct_rh|self_exec_id' \
	'int size = sizeof(((struct task_struct *)0)->task_struct_rh->self_exec_id);'

# An hrtimer can ask for hard interrupt on a real-time kernel.
compiles hrtimer_hard 'HRTIMER_MODE_REL_PINNED_HARD' \
	'int probe = HRTIMER_MODE_REL_PINNED_HARD;'

# An inode's ctime is behind a function.
compiles inode_get_ctime 'inode_get_ctime' 'void *probe = inode_get_ctime;'

# An inode's mtime is behind a function.
compiles inode_get_mtime 'inode_get_mtime' 'void *probe = inode_get_mtime;'

# The mmap lock has functions of its own.
compiles mmap_lock 'mmap_lock' 'int size = sizeof(((struct mm_struct *)0)->mmap_lock);'

# Page tables can have five levels.
compiles p4d 'p4d_t' 'p4d_t *probe;'

# The architecture's own copy from user memory has a common name.
compiles raw_copy_from_user 'raw_copy_from_user' \
	'static inline long probe(void) { return raw_copy_from_user(NULL, NULL, 0); }'

# <linux/sched.h> is split into parts.
compiles sched_headers 'linux/sched/task_stack.h' '#include <linux/sched/task_stack.h>'

# A task's state has underscores in its name.
compiles task_state_renamed '__state' 'int size = sizeof(((struct task_struct *)0)->__state);'

# A mapping notes when it was last changed.
compiles vma_lock_seq 'vm_lock_seq' \
	'int size = sizeof(((struct vm_area_struct *)0)->vm_lock_seq);'

# A workqueue has to say that it is bound to CPUs.
compiles wq_percpu 'WQ_PERCPU' 'int probe = WQ_PERCPU;'

# A thread's saved TLS base is named for what it is.
compiles x86_fsbase 'fsbase' 'int size = sizeof(((struct thread_struct *)0)->fsbase);'

# A system call keeps the user's rsp outside pt_regs.
compiles x86_old_rsp 'usersp' 'int size = sizeof(((struct thread_struct *)0)->usersp);'

# An address space knows which vDSO it has.
compiles x86_vdso_image 'vdso_image' \
	'int size = sizeof(((struct mm_struct *)0)->context.vdso_image);'
