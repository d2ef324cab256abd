// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a stack for each thread that waits. One that has not run is not read again. */
#include "recorder/threads/open_waits.h"

#include <unistd.h>

#include "backend/thread_state.h"
#include "util/clock.h"

struct open_wait {
	struct held_stack *stack;
	uint64_t taken_ns, time_ns;
	bool lasts; /* the thread was still in it at the last take */
};

enum pass {
	READ_NEW,
	READ_NEW_AND_TAKE,
	/* A first stack can lack an interpreter's frames, or be too deep for its copy. */
	READ_AGAIN,
};

static bool applies(const struct recorder *rec)
{
	return rec->opts.event->fallback && rec->backend->ops->take_wait;
}

/* A wait lasts until the thread runs again, so one that is runnable may be in it. */
static bool may_wait(struct recorder *rec, uint32_t tid,
		     struct ehprof_thread *out)
{
	return thread_look(rec->backend, tid, out) && !out->on_cpu &&
	       thread_state_of(out) != THREAD_ZOMBIE &&
	       !(out->sample.record.flags & EHPROF_SAMPLE_KERNEL_THREAD);
}

void open_waits_list(struct recorder *rec, thread_list *out)
{
	/* A command is only waiting to be let go. */
	if (applies(rec) && rec->opts.pid != getpid())
		thread_list_read(rec->backend, recorder_only_pid(rec), out);
}

void open_waits_adopt(struct recorder *rec, const thread_list *threads)
{
	vec_for_each(id, threads)
		rec->backend->ops->take_wait(
			rec->backend,
			&(struct ehprof_wait){ id->tid, EHPROF_WAIT_ADOPT });
}

static void keep(struct recorder *rec, const struct stack_request *request)
{
	struct open_wait *wait = map_get(&rec->open_waits.by_tid, request->tid);
	struct held_stack *stack = request->stack;

	if (!wait) {
		wait = xcalloc(1, sizeof(*wait));
		map_put(&rec->open_waits.by_tid, request->tid, wait);
	}
	stack->is_second = request->owner;
	/* Time that was taken belongs to the old stack, if the thread has run since. */
	if (!wait->taken_ns || wait->stack->switches == stack->switches) {
		stack = wait->stack;
		wait->stack = request->stack;
	}
	thread_stacks_release(&rec->stacks, stack);
}

/* Lets go of the lock while it reads. */
static void read_stacks(struct recorder *rec, const struct ehprof_sample *any,
			struct stack_request *next, size_t left)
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
		for (left -= done; done; done--, next++)
			if (next->stack)
				keep(rec, next);
	}
}

static bool could_improve(struct recorder *rec, const struct held_stack *stack)
{
	return stack && stack->sample && !stack->is_second &&
	       thread_stacks_could_improve(&rec->stacks, stack->sample);
}

static void read_process(struct recorder *rec, const struct thread_id *ids,
			 size_t count, bool again)
{
	AUTO_VEC VEC(struct stack_request) requests = { 0 };
	struct ehprof_sample any = { .pid = 0 };

	for (; count; count--, ids++) {
		struct open_wait *wait =
			map_get(&rec->open_waits.by_tid, ids->tid);
		struct held_stack *stack = wait ? wait->stack : NULL;
		struct ehprof_thread thread;

		if ((again && !could_improve(rec, stack)) ||
		    !may_wait(rec, ids->tid, &thread) ||
		    held_stack_is_current(stack, &thread) != again)
			continue;
		any = thread.sample;
		vec_push(&requests,
			 { ids->tid, stack ? stack->missing_address : 0,
			   again ? stack : NULL });
	}
	read_stacks(rec, &any, requests.items, requests.count);
}

static void take_time(struct recorder *rec, uint32_t tid)
{
	struct open_wait *wait = map_get(&rec->open_waits.by_tid, tid);
	struct ehprof_wait request = { tid };
	struct ehprof_thread thread;

	if (!wait || !may_wait(rec, tid, &thread) ||
	    !held_stack_is_current(wait->stack, &thread) ||
	    rec->backend->ops->take_wait(rec->backend, &request))
		return;
	wait->lasts = true;
	wait->taken_ns += request.wait_ns;
	wait->time_ns = clock_monotonic_ns();
}

static void run_pass(struct recorder *rec, enum pass pass)
{
	const thread_list *ids = &rec->open_waits.threads;

	for (size_t at = 0, count; at < ids->count; at += count) {
		count = thread_list_run(ids, at);
		read_process(rec, ids->items + at, count, pass == READ_AGAIN);
		for (size_t i = 0; pass == READ_NEW_AND_TAKE && i < count; i++)
			take_time(rec, ids->items[at + i].tid);
	}
}

static void forget(struct recorder *rec, struct open_wait *wait)
{
	thread_stacks_release(&rec->stacks, wait->stack);
	free(wait);
}

/* Returns false, and keeps the time for later, if the stack is not unwound yet. */
static bool deliver(struct recorder *rec, struct open_wait *wait)
{
	struct ehprof_sample *sample = wait->stack->sample;

	if (!wait->taken_ns || !sample)
		return !wait->taken_ns;
	sample->weight = sample->wait_ns = wait->taken_ns;
	sample->time_ns = wait->time_ns;
	sample_set_state(sample, THREAD_RUNNING);
	wait->taken_ns = 0;
	recorder_deliver_polled(rec, sample);
	return true;
}

static void count_taken(struct recorder *rec)
{
	struct open_waits *self = &rec->open_waits;
	AUTO_VEC VEC(uint32_t) ended = { 0 };

	if (!self->has_taken)
		return;
	self->has_taken = false;
	recorder_finish_copies(rec);
	run_pass(rec, READ_AGAIN);
	recorder_finish_copies(rec);
	map_for_each(slot, &self->by_tid) {
		struct open_wait *wait = slot->pointer;

		if (deliver(rec, wait) && !wait->lasts) {
			forget(rec, wait);
			vec_push(&ended, (uint32_t)slot->key);
		} else {
			wait->lasts = false;
		}
	}
	vec_for_each(tid, &ended)
		map_remove(&self->by_tid, *tid);
}

static void begin(struct recorder *rec)
{
	while (rec->open_waits.is_busy)
		condition_wait(&rec->changed, &rec->lock);
	rec->open_waits.is_busy = true;
}

static void end(struct recorder *rec)
{
	rec->open_waits.is_busy = false;
	condition_broadcast(&rec->changed);
}

void open_waits_take(struct recorder *rec)
{
	struct open_waits *self = &rec->open_waits;

	if (!applies(rec))
		return;
	LOCKED(&rec->lock);

	if (!rec->sampling)
		return;
	begin(rec);
	count_taken(rec);
	{
		UNLOCKED(&rec->lock);

		thread_list_read(rec->backend, recorder_only_pid(rec),
				 &self->threads);
	}
	/* Little is left for the second pass, so all times are taken nearly at once. */
	run_pass(rec, READ_NEW);
	run_pass(rec, READ_NEW_AND_TAKE);
	self->has_taken = true;
	end(rec);
}

void open_waits_count(struct recorder *rec)
{
	if (!applies(rec))
		return;
	begin(rec);
	count_taken(rec);
	end(rec);
}

void open_waits_free(struct recorder *rec)
{
	map_for_each(slot, &rec->open_waits.by_tid)
		forget(rec, slot->pointer);
	map_free(&rec->open_waits.by_tid);
	vec_free(&rec->open_waits.threads);
}
