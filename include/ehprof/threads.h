/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The requests about one thread, which need not be running, and the list of targets.
 * None stops a thread or waits for it.
 */
#ifndef EHPROF_THREADS_H
#define EHPROF_THREADS_H

#include "ehprof/ioctl.h"
#include "ehprof/records.h"

struct ehprof_thread {
	/* Its ids, names and control groups, as a sample has them. The caller sets the tid. */
	struct ehprof_sample sample;
	/* How long before the caller's turn it left the caller's CPU, or -1. */
	__s64 displaced_ns;
	__u32 state; /* the kernel's TASK_* and EXIT_* bits */
	__u32 on_cpu;
	/* How often it has left a CPU, and how often that was to sleep. */
	__u32 switches, sleeps;
	__u32 inner_tid; /* in its own pid namespace */
	__u32 nr_threads; /* of its process */
	__u32 is_target; /* of the capture; if not, all that follows is left alone */
	/* In: with an instruction set, a MAPPINGS record is asked for. */
	__u32 mappings_isa;
	__u32 request_id; /* of that record; left alone if there will be none */
	__u32 reserved;
};

/*
 * All that follows @thread is true only if that is not on a CPU, and a later
 * request finds it so still, with the same @switches. The sample has @nr_kernel,
 * and a stop reason unless @regs and the two bounds are all known.
 */
struct ehprof_thread_stack {
	struct ehprof_thread thread;
	__u64 address; /* in: one in the wanted stack, or 0 for the stack pointer */
	__u64 start, end; /* of the ordinary memory there */
	__u64 thread_pointer;
	__u64 kernel[EHPROF_MAX_KERNEL_FRAMES];
	/* struct ehprof_regs. In a system call, it has the number and arguments. */
	__u8 regs[EHPROF_STACK_COPY_REGS_BYTES];
};

/* A task is a target if it fits any entry. A zero ends a list that is not full. */
struct ehprof_targets {
	__u32 pids[192];
	__u32 cgroups[256]; /* each a cgroup_set, or the low half of a cgroup_id */
	char names[8][16]; /* of processes */
	__u32 with_descendants; /* of those in @pids and @names */
};

#define EHPROF_IOC_THREAD _IOWR(EHPROF_IOC_MAGIC, 15, struct ehprof_thread)
#define EHPROF_IOC_THREAD_STACK \
	_IOWR(EHPROF_IOC_MAGIC, 16, struct ehprof_thread_stack)
/* For EHPROF_TARGET_LIST, at any time. */
#define EHPROF_IOC_TARGETS _IOW(EHPROF_IOC_MAGIC, 17, struct ehprof_targets)

#endif
