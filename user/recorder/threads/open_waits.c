// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a stack for each thread that waits, from one call to the next. */
#include "recorder/threads/open_waits.h"

#include "backend/thread_state.h"
#include "recorder/threads/thread_list.h"
#include "util/clock.h"

static bool is_waiting(struct recorder *rec, uint32_t tid,
		       struct ehprof_thread *out)
{
	return thread_look(rec->backend, tid, out) &&
	       thread_state_is_waiting(thread_state_of(out)) &&
	       thread_state_of(out) != THREAD_ZOMBIE &&
	       !(out->sample.record.flags & EHPROF_SAMPLE_KERNEL_THREAD);
}

/* Lets go of the lock while it reads. */
static void read_stacks(struct recorder *rec, const struct ehprof_sample *any,
			struct stack_request *next, size_t left,
			struct map *stacks)
{
	uint64_t cpu_ns = 0;

	while (left) {
		size_t done;

		if (thread_stacks_are_behind(&rec->stacks))
			recorder_finish_copies(rec);
		{
			UNLOCKED(&rec->lock);

			done = thread_stacks_read(&rec->stacks, any, next, left,
						  &cpu_ns);
		}
		for (left -= done; done; done--, next++) {
			if (!next->stack)
				continue;
			next->stack->is_second = next->owner;
			thread_stacks_release(&rec->stacks,
					      map_get(stacks, next->tid));
			map_put(stacks, next->tid, next->stack);
		}
	}
}

static void read_process(struct recorder *rec, const struct thread_id *ids,
			 size_t count, struct map *stacks)
{
	AUTO_VEC VEC(struct stack_request) requests = { 0 };
	struct ehprof_sample any;

	for (; count; count--, ids++) {
		struct held_stack *stack = map_get(stacks, ids->tid);
		struct ehprof_thread thread;
		bool is_current;

		if (!is_waiting(rec, ids->tid, &thread))
			continue;
		is_current = held_stack_is_current(stack, &thread);
		if (is_current &&
		    (stack->is_second || !stack->sample ||
		     !thread_stacks_could_improve(&rec->stacks, stack->sample)))
			continue;
		any = thread.sample;
		vec_push(&requests,
			 { ids->tid, stack ? stack->missing_address : 0,
			   is_current ? stack : NULL });
	}
	read_stacks(rec, &any, requests.items, requests.count, stacks);
}

void recorder_add_waits(struct recorder *rec, wait_fn *weigh, void *context)
{
	AUTO_VEC thread_list ids = { 0 };
	AUTO_MAP struct map stacks = { 0 };

	thread_list_read(rec->backend, recorder_only_pid(rec), &ids);
	LOCKED(&rec->lock);

	stacks = rec->open_waits;
	rec->open_waits = (struct map){ 0 };
	/* The second pass is for stacks that lack an interpreter's frames. */
	for (int pass = 0; pass < 2; pass++) {
		for (size_t at = 0, count; at < ids.count; at += count) {
			count = thread_list_run(&ids, at);
			read_process(rec, ids.items + at, count, &stacks);
		}
		recorder_finish_copies(rec);
	}
	map_for_each(slot, &stacks) {
		struct held_stack *stack = slot->pointer;
		struct ehprof_thread thread;
		uint64_t weight, wait_ns;

		if (!stack->sample || map_get(&rec->open_waits, slot->key) ||
		    !is_waiting(rec, (uint32_t)slot->key, &thread) ||
		    !held_stack_is_current(stack, &thread)) {
			thread_stacks_release(&rec->stacks, stack);
			continue;
		}
		map_put(&rec->open_waits, slot->key, stack);
		if (!weigh(context, &thread, &weight, &wait_ns))
			continue;
		stack->sample->weight = weight;
		stack->sample->wait_ns = wait_ns;
		stack->sample->time_ns = clock_monotonic_ns();
		sample_set_state(stack->sample, THREAD_RUNNING);
		recorder_deliver(rec, stack->sample);
	}
}
