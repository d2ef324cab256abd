/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture: one open of the device, and everything that belongs to it. */
#ifndef EHPROF_CAPTURE_H
#define EHPROF_CAPTURE_H

#include "compat/compat.h"

#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "ehprof/ioctl.h"
#include "dso/deferred_maps.h"
#include "dso/dso_table.h"
#include "core/throttle.h"
#include "core/ring.h"
#include "ehprof/unwind/unwinder.h"

/* What is known of a sample before its user stack is walked. */
struct ehprof_moment {
	u64 weight;
	u16 flags;
	u16 nr_kernel;
	u64 kernel[EHPROF_MAX_KERNEL_FRAMES];
};

/* A sample that began where no user stack may be walked. */
struct ehprof_handoff {
	struct irq_work work;
	bool pending; /* while set, the rest belongs to @work */
	bool has_regs;
	/* For comparison only. */
	const struct task_struct *task;
	const struct mm_struct *mm;
	struct ehprof_regs regs;
	struct ehprof_moment moment;
};

/* Each cause of a drop is counted in one context only, so none needs a lock. */
struct ehprof_counters {
	u64 written, drops[EHPROF_NR_DROPS];
	u64 spills, user_frames, ring_bytes;
	/* Atomic, since a torn read on a 32-bit CPU would end up in a profile. */
	atomic64_t dropped_weight[EHPROF_NR_DROPS];
};

/* One capture's state on one CPU, which uses it with interrupts off. */
struct ehprof_cpu {
	struct ehprof_capture *capture;
	struct ehprof_ring ring;
	struct ehprof_pace pace;
	struct ehprof_counters count;
	struct ehprof_unwinder walk;
	struct ehprof_exec_mapping
		interpreter; /* one that the walk passed through */
	unsigned int cache_epoch;
	struct ehprof_moment moment;
	struct ehprof_handoff handoff;
	struct page *pinned; /* a reference for the worker to drop */

	/* Under the sampler's lock. */
	unsigned int number;
	bool armed;
	unsigned int armed_boot; /* how often the CPU had come online by then */
	struct perf_event *event;
	struct hrtimer timer;
};

enum ehprof_job {
	EHPROF_JOB_WAKE,
	EHPROF_JOB_FILES,
	EHPROF_JOB_LATE,
	EHPROF_JOB_UNPIN,
};

struct ehprof_capture {
	struct mutex lock; /* orders CONFIGURE, START and STOP */
	const struct cred *opener_cred; /* the open file's */
	bool configured; /* set once, with release ordering */

	/* Fixed once configured. */
	struct ehprof_config config;
	u64 period_ns;
	struct pid *target;
	struct pid *opener; /* keeps @pid_ns alive */
	struct pid_namespace *pid_ns;

	/* These only grow, with release ordering, under the sampler's lock. */
	struct ehprof_cpu **cpus; /* by CPU number */
	struct ehprof_ring **rings;
	unsigned int nr_rings;

	struct list_head running; /* under the sampler's lock */
	unsigned int cpus_failed;
	struct ehprof_waits *waits;

	struct ehprof_dso_table objects;
	struct ehprof_late late;
	u32 seen_tasks[512]; /* tags of the processes that were sampled lately */

	unsigned long jobs; /* a bit for each enum ehprof_job */
	struct work_struct worker;
	struct delayed_work sweeper;
	struct ehprof_ring reports; /* written by @worker alone */
	wait_queue_head_t readers;

	atomic_t memory, peak_memory;
};

struct ehprof_capture *ehprof_capture_new(void);
void ehprof_capture_free(struct ehprof_capture *capture);
int ehprof_capture_configure(struct ehprof_capture *capture,
			     const struct ehprof_config *config);
/* Gives @number its state and its ring, unless it has them. */
int ehprof_capture_add_cpu(struct ehprof_capture *capture, unsigned int number);
void ehprof_capture_stats(struct ehprof_capture *capture,
			  struct ehprof_stats *stats);

static inline struct ehprof_cpu *
ehprof_capture_cpu(struct ehprof_capture *capture, unsigned int number)
{
	/* Pairs with ehprof_capture_add_cpu(). */
	return smp_load_acquire(&capture->cpus[number]);
}

static inline void ehprof_count_drop(struct ehprof_cpu *cpu,
				     enum ehprof_drop cause, u64 weight)
{
	cpu->count.drops[cause]++;
	atomic64_add(weight, &cpu->count.dropped_weight[cause]);
}

/* All of a capture's memory is charged against its cap. */
bool ehprof_charge(struct ehprof_capture *capture, size_t size);
void ehprof_uncharge(struct ehprof_capture *capture, size_t size);
/* Zeroed memory, or ERR_PTR(): -ENOSPC at the cap, else -ENOMEM. */
void *ehprof_alloc(struct ehprof_capture *capture, size_t size);
void ehprof_free(struct ehprof_capture *capture, void *memory, size_t size);

/* deferred_work.c */
int ehprof_workers_init(void);
void ehprof_workers_exit(void);
void ehprof_worker_init(struct ehprof_capture *capture);
void ehprof_worker_stop(struct ehprof_capture *capture);
/* From any context but an NMI or the scheduler. */
void ehprof_worker_ask(struct ehprof_capture *capture, enum ehprof_job job);
/* Sweeps within @delay jiffies. */
void ehprof_sweeper_ask(struct ehprof_capture *capture, unsigned long delay);
/* mmput() that leaves a teardown, which can wait for a user, to another thread. */
void ehprof_mmput(struct mm_struct *mm);

#endif
