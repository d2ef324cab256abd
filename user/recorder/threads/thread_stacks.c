// SPDX-License-Identifier: GPL-2.0-or-later
/* Has threads read in batches, and their stack copies finished like any others. */
#include "recorder/threads/thread_stacks.h"

#include <unistd.h>

#include "backend/thread_state.h"
#include "util/clock.h"

/* Each batch lists its process's mappings twice, so a large one is cheaper. */
#define MAX_BATCH 512
#define MAX_BATCH_BYTES (4U << 20)
/* The backend gives up much sooner, but its answer can be lost. */
#define MAPPINGS_PATIENCE_NS (2 * NS_PER_SECOND)
#define FIRST_PAUSE_US 50
#define LONGEST_PAUSE_US 5000

void thread_stacks_free(struct thread_stacks *self)
{
	read_guard_free(&self->guard);
	map_free(&self->held);
}

static size_t batch_bytes(const struct thread_stacks *self)
{
	return MIN(self->dsos->limits->waiting_bytes / 4, MAX_BATCH_BYTES);
}

bool thread_stacks_are_behind(const struct thread_stacks *self)
{
	return copy_unwinder_waiting_bytes(self->copies) > batch_bytes(self);
}

void thread_stacks_add_mappings(struct thread_stacks *self,
				const struct ehprof_mappings *list)
{
	if (!self->awaited_id || list->request_id != self->awaited_id)
		return;
	vec_append(self->awaited, list + 1, list->nr_mappings);
	self->awaited_id = 0;
}

bool thread_stacks_list_mappings(void *context, uint32_t tid, uint32_t isa,
				 mapping_list *out)
{
	struct ehprof_thread thread = { .sample.tid = tid,
					.mappings_isa = isa };
	uint64_t deadline_ns = clock_monotonic_ns() + MAPPINGS_PATIENCE_NS;
	struct thread_stacks *self = context;
	struct backend *backend = self->dsos->backend;
	LOCKED(self->dsos->lock);

	if (backend->ops->thread(backend, &thread) || !thread.request_id)
		return false;
	self->awaited_id = thread.request_id;
	self->awaited = out;
	self->drain(self);
	for (unsigned int pause_us = FIRST_PAUSE_US;
	     self->awaited_id && self->dsos->now_ns < deadline_ns;
	     self->drain(self)) {
		UNLOCKED(self->dsos->lock);

		usleep(pause_us);
		pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US);
	}
	self->awaited_id = 0;
	return true;
}

static struct stack_batch *new_batch(struct thread_stacks *self,
				     const struct stack_request *requests,
				     size_t count)
{
	struct stack_batch *batch =
		xcalloc(1, sizeof(*batch) + count * sizeof(*batch->reads));

	batch->list_mappings = thread_stacks_list_mappings;
	batch->context = self;
	batch->backend = self->dsos->backend;
	batch->runtimes = self->runtimes;
	batch->most_bytes = batch_bytes(self);
	batch->count = count;
	for (size_t i = 0; i < count; i++) {
		batch->reads[i].tid = requests[i].tid;
		batch->reads[i].missing_address = requests[i].missing_address;
	}
	return batch;
}

static struct stack_batch *read_batch(struct thread_stacks *self,
				      const struct ehprof_sample *any,
				      const struct stack_request *requests,
				      size_t count, uint64_t *cpu_ns)
{
	struct stack_batch *batch = new_batch(self, requests, count);
	LOCKED(&self->reading);

	if (!(any->record.flags & EHPROF_SAMPLE_KERNEL_THREAD)) {
		self->guard.cpu_ns = 0;
		if (read_guard_run(&self->guard, (pid_t)any->pid, any->uid,
				   stack_batch_read, stack_batch_free, batch)) {
			*cpu_ns += self->guard.cpu_ns;
			return batch;
		}
		batch = new_batch(self, requests, count);
	}
	stack_batch_read(NULL, batch);
	return batch;
}

static struct held_stack *hold(struct thread_stacks *self,
			       const struct thread_read *read)
{
	struct held_stack *stack = xcalloc(1, sizeof(*stack));
	struct ehprof_sample *sample = read->sample;
	LOCKED(self->dsos->lock);

	stack->switches = read->thread.switches;
	stack->exec_id = sample->exec_id;
	stack->inner_tid = read->thread.inner_tid;
	stack->state = sample_state(sample);
	stack->mutex = read->mutex;
	stack->serial = sample->weight = ++self->last_serial;
	map_put(&self->held, stack->serial, stack);
	sample->record.flags |= SAMPLE_HELD;
	copy_unwinder_add(self->copies, sample);
	return stack;
}

size_t thread_stacks_read(struct thread_stacks *self,
			  const struct ehprof_sample *any,
			  struct stack_request *requests, size_t count,
			  uint64_t *cpu_ns)
{
	struct stack_batch *batch =
		read_batch(self, any, requests, MIN(count, MAX_BATCH), cpu_ns);
	size_t done = 0;

	for (; done < batch->count; done++) {
		const struct thread_read *read = &batch->reads[done];

		if (read->outcome == READ_NOT_TRIED)
			break;
		requests[done].stack =
			read->outcome == READ_DONE ? hold(self, read) : NULL;
	}
	stack_batch_free(batch);
	return done;
}

struct held_stack *thread_stacks_keep(struct thread_stacks *self,
				      const struct ehprof_sample *sample)
{
	struct held_stack *stack = map_get(&self->held, sample->weight);

	if (!stack)
		return NULL;
	stack->sample = xmemdup(sample, sample_bytes(sample));
	stack->sample->record.size = (uint32_t)sample_bytes(sample);
	stack->sample->record.flags &=
		~(SAMPLE_HELD | EHPROF_SAMPLE_STACK_COPY);
	if (sample->stop_reason == EHPROF_STOP_COPY_SHORT)
		stack->missing_address =
			copy_unwinder_missing_address(self->copies);
	return stack;
}

void thread_stacks_release(struct thread_stacks *self, struct held_stack *stack)
{
	if (!stack)
		return;
	map_remove(&self->held, stack->serial);
	if (!self->held.count)
		map_free(&self->held);
	free(stack->sample);
	free(stack);
}

/* An interpreter is known only once a stack has had its binary read. */
bool thread_stacks_could_improve(const struct thread_stacks *self,
				 const struct ehprof_sample *sample)
{
	const uint64_t *frames = sample_user(sample);
	struct ehprof_interp_layout layout;

	switch (sample->stop_reason) {
	case EHPROF_STOP_NOT_LOADED:
	case EHPROF_STOP_LOCK_BUSY:
	case EHPROF_STOP_DSO_LIMIT:
	case EHPROF_STOP_COPY_SHORT:
	case EHPROF_STOP_NO_FILE:
		return true;
	}
	for (size_t i = 0; !sample->nr_interp && i < sample->nr_user; i++)
		if ((!i || EHPROF_FRAME_ID(frames[i]) !=
				   EHPROF_FRAME_ID(frames[i - 1])) &&
		    runtimes_find_layout(self->runtimes, frames[i], &layout))
			return true;
	return false;
}
