/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stacks of threads that are not on a CPU. Each is read and unwound once, and is
 * held for as long as its owner finds that the thread has not run.
 */
#ifndef EHPROF_RECORDER_THREADS_THREAD_STACKS_H
#define EHPROF_RECORDER_THREADS_THREAD_STACKS_H

#include "recorder/copy_unwinder.h"
#include "recorder/threads/stack_batch.h"

struct held_stack {
	struct ehprof_sample *sample; /* NULL until it is unwound */
	/* What its copy lacked, if that was too short. */
	uint64_t missing_address;
	/* Of the thread, as it was read. */
	uint32_t switches, exec_id, inner_tid;
	uint8_t state; /* enum thread_state */
	struct mutex_wait mutex;
	bool is_second; /* for its owner: it has replaced one of the same wait */
	uint64_t serial;
};

struct stack_request {
	uint32_t tid;
	uint64_t missing_address; /* from an earlier stack of the thread, or 0 */
	void *owner;
	/* The caller's to release. NULL if the thread ran meanwhile, or has gone. */
	struct held_stack *stack;
};

struct thread_stacks {
	/* Set by the owner. The rest is zero at first. */
	struct dso_cache *dsos; /* whose lock guards @held and the stacks in it */
	struct copy_unwinder *copies;
	struct runtimes *runtimes;
	void (*drain)(struct thread_stacks *self); /* is called with that lock */

	struct map held; /* by serial */
	uint64_t last_serial;
	uint32_t awaited_id; /* of a list of mappings, or 0 */
	mapping_list *awaited;
	/* Guards @guard, and is taken before the DSO cache's lock. */
	pthread_mutex_t reading;
	struct read_guard guard;
};

/* All of its stacks must have been released. */
void thread_stacks_free(struct thread_stacks *self);
/*
 * Reads threads of the process of @any, and returns how many of @requests it has
 * answered, which is at least one. It adds its helper's CPU time to @cpu_ns. It
 * takes the lock itself, and waits a bounded time for the process.
 */
size_t thread_stacks_read(struct thread_stacks *self,
			  const struct ehprof_sample *any,
			  struct stack_request *requests, size_t count,
			  uint64_t *cpu_ns);
/* Appends the executable mappings of @tid. @context is the struct. It takes the lock. */
bool thread_stacks_list_mappings(void *context, uint32_t tid, uint32_t isa,
				 mapping_list *out);

/* These need the lock. */
/* Whether so many copies wait for unwind tables that no more should be read. */
bool thread_stacks_are_behind(const struct thread_stacks *self);
void thread_stacks_add_mappings(struct thread_stacks *self,
				const struct ehprof_mappings *list);
/* Keeps an unwound @sample that has SAMPLE_HELD, if it is still wanted. */
struct held_stack *thread_stacks_keep(struct thread_stacks *self,
				      const struct ehprof_sample *sample);
void thread_stacks_release(struct thread_stacks *self,
			   struct held_stack *stack);
/* Whether @sample lacks something that a second reading may well give. */
bool thread_stacks_could_improve(const struct thread_stacks *self,
				 const struct ehprof_sample *sample);

static inline bool held_stack_is_current(const struct held_stack *stack,
					 const struct ehprof_thread *thread)
{
	return stack && !thread->on_cpu &&
	       stack->switches == thread->switches &&
	       stack->exec_id == thread->sample.exec_id;
}

#endif
