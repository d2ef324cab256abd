/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's state on one CPU, and the array of these. */
#ifndef EHPROF_SAMPLE_CPU_STATE_H
#define EHPROF_SAMPLE_CPU_STATE_H

#include "core/throttle.h"
#include "dso/deferred_maps.h"
#include "sample/task_info.h"

/* What is known of a sample before its user stack is unwound. */
struct ehprof_sample_head {
	u64 weight, time_ns;
	u64 wait_ns; /* 0 unless it began in the scheduler */
	u16 flags;
	u16 nr_kernel;
	u64 kernel[EHPROF_MAX_KERNEL_FRAMES];
};

/*
 * A sample that began where no user stack may be unwound:
 *
 *   idle    -> pending  An NMI or the scheduler fills it in and queues @work.
 *   pending -> idle     @work has written or dropped the sample.
 *
 * An event that finds it pending is dropped.
 */
struct ehprof_deferred_sample {
	struct irq_work work;
	bool pending; /* while set, the rest belongs to @work */
	bool has_regs;
	unsigned long lock; /* that @task releases; 0 if it has waited */
	/* For comparison only. */
	const struct task_struct *task;
	const struct mm_struct *mm;
	struct ehprof_regs regs;
	struct ehprof_sample_head head;
};

/* Each cause of a drop is counted in one context only, so none needs a lock. */
struct ehprof_counters {
	u64 written, drops[EHPROF_NR_DROPS];
	u64 stack_copies, user_frames, ring_bytes;
	/* Atomic, since a torn read on a 32-bit CPU would end up in a profile. */
	atomic64_t dropped_weight[EHPROF_NR_DROPS];
};

/* The parts that all CPUs use. Each CPU has a copy, which saves a load. */
struct ehprof_shared_parts {
	struct ehprof_mem_account *mem;
	struct ehprof_deferred_work *work;
	const struct ehprof_task_filter *filter;
	struct ehprof_dso_table *dsos;
	struct ehprof_deferred_maps *maps;
	struct ehprof_seen_tasks *seen_tasks; /* if tasks are described */
	const struct ehprof_ring_header *reports; /* the reader writes to it */
};

/* It needs no lock, since only its own CPU samples, with interrupts off. */
struct ehprof_cpu_state {
	struct ehprof_shared_parts shared;
	unsigned int number;
	struct ehprof_ring ring;
	struct ehprof_throttle throttle;
	struct ehprof_counters count;
	struct ehprof_unwinder unwinder;
	const struct ehprof_sample *sample; /* these three are of this unwind */
	bool met_interpreter, met_new_jit;
	unsigned int cache_epoch;
	struct ehprof_sample_head head;
	struct ehprof_deferred_sample deferred;
	/* Its event's, under the event lock. */
	bool enabled;
	unsigned int enabled_boot; /* how often the CPU had come online by then */
};

/*
 * The lists only grow, with release ordering, so their readers need no lock.
 * Once the capture is configured, they grow under the event lock.
 */
struct ehprof_cpu_array {
	struct ehprof_shared_parts shared;
	struct ehprof_cpu_state **by_number;
	struct ehprof_ring reports, **rings; /* @reports, then each CPU's */
	unsigned int nr_rings;
};

int ehprof_cpu_array_alloc(struct ehprof_cpu_array *cpus);
/* The state starts @size zeroed bytes, and can be sampled before this returns. */
int ehprof_cpu_array_add(struct ehprof_cpu_array *cpus, unsigned int number,
			 size_t size, const struct ehprof_config *config,
			 bool rate_limited);
/* Nothing may use it, or the capture's memory account, any more. */
void ehprof_cpu_array_free(struct ehprof_cpu_array *cpus);

/* sample.c. A kernel with no irq_work has neither perf nor off-CPU events to defer. */
void ehprof_sample_finish_deferred(struct irq_work *work);

static inline struct ehprof_cpu_state *
ehprof_cpu_array_get(struct ehprof_cpu_array *cpus, unsigned int number)
{
	/* Pairs with ehprof_cpu_array_add(). */
	return smp_load_acquire(&cpus->by_number[number]);
}

/* Leaves out the CPUs that have no state. A break would not end it. */
#define ehprof_for_each_cpu(cpu, number, cpus)                          \
	for ((number) = 0; (number) < nr_cpu_ids; (number)++)           \
		for ((cpu) = ehprof_cpu_array_get(cpus, number); (cpu); \
		     (cpu) = NULL)

static inline void ehprof_count_drop(struct ehprof_cpu_state *cpu,
				     enum ehprof_drop cause, u64 weight)
{
	cpu->count.drops[cause]++;
	atomic64_add(weight, &cpu->count.dropped_weight[cause]);
}

#endif
