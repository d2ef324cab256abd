// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the stacks of crashes, and hands each to the recorder's owner. */
#include "recorder/crashes.h"

#include "profile/crash.h"
#include "runtimes/procfs.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_PENDING 32
#define RECHECK_NS (20 * NS_PER_MS)
#define RUNTIMES_NS NS_PER_SECOND
#define DEATH_NS (3 * NS_PER_SECOND)
#define FLUSH_NS (10 * NS_PER_SECOND)

struct pending_crash {
	struct work work;
	struct ehprof_crash cause;
	struct stack_counts counts; /* of one sample */
};

static bool read_word(const struct ehprof_stack_copy *copy, uint64_t address,
		      size_t size, uint64_t *value)
{
	const struct ehprof_segment *segment = stack_copy_segments(copy);

	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		uint64_t offset = address - segment->address;
		const char *at = (const char *)(segment + 1) + (size_t)offset;

		if (offset < segment->size && !(offset % size)) {
			*value = size == 8 ? *(const uint64_t *)at :
					     *(const uint32_t *)at;
			return true;
		}
		segment = segment_next(segment);
	}
	return false;
}

/*
 * A return to a smashed address looks much the same, but has left its frame. It goes
 * through the link register, or on ARM pops the pc. x86 is left to drop_false_caller().
 */
static bool leave_call(const struct ehprof_stack_copy *copy,
		       struct ehprof_regs *regs)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(regs->isa);
	uint64_t *sp, caller, popped;

	if (!isa || !(regs->valid >> isa->sp & 1))
		return false;
	sp = &regs->reg[isa->sp];
	if (isa->link == EHPROF_NO_COLUMN) {
		if (!read_word(copy, *sp, isa->word_size, &caller))
			return false;
		*sp += isa->word_size;
	} else {
		caller = regs->reg[isa->link] & ~regs->pointer_mask;
		if (!(regs->valid >> isa->link & 1) ||
		    (caller ^ (regs->pc & ~regs->pointer_mask)) < 4)
			return false;
		if (regs->isa == EHPROF_ISA_ARM && regs->pc &&
		    (!read_word(copy, *sp - 4, 4, &popped) ||
		     (popped ^ regs->pc) < 4))
			return false;
		regs->valid &= ~(1U << isa->link);
	}
	regs->pc = caller & ~(uint64_t)isa->mode_bit;
	regs->flags = EHPROF_REGS_CALLER |
		      (caller & isa->mode_bit ? EHPROF_REGS_ISA_MODE : 0);
	return true;
}

struct ehprof_sample *crashes_leave_bad_call(const struct ehprof_sample *sample)
{
	const struct ehprof_stack_copy *copy;
	struct ehprof_regs regs;
	char *changed;

	if (!(sample->record.flags & EHPROF_SAMPLE_CRASH) ||
	    sample->stop_reason != EHPROF_STOP_NO_MAPPING ||
	    sample->nr_user != 1 || !(copy = sample_stack_copy(sample)))
		return NULL;
	memcpy(&regs, copy->regs, sizeof(regs));
	if (sample_user(sample)[0] != regs.pc || !leave_call(copy, &regs))
		return NULL;
	changed = xmemdup(sample, sample->record.size);
	memcpy(changed + ((const char *)copy->regs - (const char *)sample),
	       &regs, sizeof(regs));
	return (struct ehprof_sample *)changed;
}

/* Under a pc that is in no binary, a caller must follow a call. */
static void drop_false_caller(struct recorder *rec,
			      struct ehprof_sample *sample)
{
	const uint64_t *frames = sample_user(sample);
	const struct symbolized_address *caller;
	struct dso *dso;

	if (sample->nr_user < 2 || frames[0] & EHPROF_FRAME_IN_DSO ||
	    !(frames[1] & EHPROF_FRAME_IN_DSO))
		return;
	dso = dso_cache_get(&rec->dsos, EHPROF_FRAME_ID(frames[1]));
	caller = map_get(&dso->addresses, EHPROF_FRAME_OFFSET(frames[1]));
	if (!caller || caller->info.not_a_call) {
		sample->nr_user = 1;
		sample->nr_interp = 0;
		sample->stop_reason = EHPROF_STOP_NOT_A_CALL;
	}
}

static void hand_over(struct recorder *rec, const struct pending_crash *pending)
{
	const struct counted_stack *stack = pending->counts.stacks.items[0];
	const struct interval_options no_labels = {
		.event = event_type_default()
	};
	struct recorder_counters unused = { 0 };
	AUTO_PROFILE struct profile *profile = NULL;
	char thread[sizeof(stack->sample.comm)];

	runtimes_catch_up(rec->runtimes, clock_monotonic_ns() + RUNTIMES_NS);
	profile = profile_builder_build(&rec->builder, &pending->counts,
					&no_labels, &unused);
	text_copy(thread, sizeof(thread), stack->sample.comm,
		  sizeof(thread) - 1);
	rec->opts.on_crash(rec->opts.crash_context,
			   &(struct crash){
				   .cause = pending->cause,
				   .time_ns =
					   (int64_t)(clock_wall_ns() -
						     (clock_monotonic_ns() -
						      stack->sample.time_ns)),
				   .uid = stack->sample.uid,
				   .pid = stack->sample.pid,
				   .tid = stack->sample.tid,
				   .process = stack->process->comm,
				   .thread = thread,
				   .executable = stack->process->executable,
				   .stack = profile,
			   },
			   stack->process);
}

/*
 * Without tracepoints a signal is seen as it is sent. One that a thread raises while
 * it is blocked may yet be taken by sigwait(), or get a handler.
 */
static bool survives(struct recorder *rec, const struct pending_crash *pending)
{
	const struct ehprof_sample *sample =
		&pending->counts.stacks.items[0]->sample;
	struct ehprof_thread thread;
	UNLOCKED(&rec->lock);

	while (pending->cause.code <= 0 &&
	       procfs_lives_on((pid_t)sample->tid) &&
	       thread_look(rec->backend, sample->tid, &thread) &&
	       thread.sample.exec_id == sample->exec_id) {
		struct timespec pause = clock_timespec(RECHECK_NS);

		if (clock_monotonic_ns() > sample->time_ns + DEATH_NS)
			return true;
		nanosleep(&pause, NULL);
	}
	return false;
}

static void run(struct work_pool *pool, struct work *work)
{
	struct recorder *rec =
		container_of(pool, struct recorder, crashes.pool);
	struct pending_crash *pending =
		container_of(work, struct pending_crash, work);

	if (survives(rec, pending)) {
		rec->crashes.skipped += pending->cause.skipped;
		return;
	}
	while (!rec->closing &&
	       dso_loader_is_behind(&rec->loader, pending->counts.start_ns))
		dso_loader_wait(&rec->loader, RECHECK_NS);
	drop_false_caller(rec, &pending->counts.stacks.items[0]->sample);
	UNLOCKED(&rec->lock);

	hand_over(rec, pending);
}

static void forget(struct work_pool *pool, struct work *work)
{
	struct pending_crash *pending =
		container_of(work, struct pending_crash, work);

	vec_remove(&container_of(pool, struct crashes, pool)->pending, pending);
	stack_counts_free(&pending->counts);
	free(pending);
}

static uint64_t at_once(const struct work *work)
{
	return 0;
}

static const struct work_pool_ops pool_ops = {
	.thread_name = "ehprof-crash",
	.max_threads = 1,
	.due_ns = at_once,
	.run = run,
	.done = forget,
};

struct stack_counts *crashes_add(struct recorder *rec,
				 const struct ehprof_sample *sample)
{
	size_t frame_bytes = ((size_t)sample->nr_user + sample->nr_interp) *
			     sizeof(uint64_t);
	const struct ehprof_crash *cause = (const void *)sample_kernel(sample);
	AUTO_FREE struct ehprof_sample *plain = NULL;
	struct crashes *crashes = &rec->crashes;
	struct pending_crash *pending;

	if (!rec->opts.on_crash ||
	    sample->nr_kernel * sizeof(uint64_t) != sizeof(*cause))
		return NULL;
	crashes->skipped += cause->skipped;
	if (crashes->pending.count == MAX_PENDING) {
		crashes->skipped++;
		return NULL;
	}
	plain = xmalloc(sizeof(*plain) + frame_bytes);
	*plain = *sample;
	plain->nr_kernel = 0;
	plain->weight = 1;
	memcpy(plain + 1, sample_user(sample), frame_bytes);

	pending = xcalloc(1, sizeof(*pending));
	pending->cause = *cause;
	pending->cause.skipped = crashes->skipped;
	crashes->skipped = 0;
	pending->counts.limits = &rec->limits;
	pending->counts.start_ns = rec->now_ns;
	stack_counts_add(&pending->counts, plain, NULL, rec->now_ns);
	vec_push(&crashes->pending, pending);
	if (!crashes->pool.ops)
		work_pool_init(&crashes->pool, &pool_ops, &rec->lock);
	work_pool_queue(&crashes->pool, &pending->work);
	return &pending->counts;
}

uint64_t crashes_oldest_ns(const struct crashes *crashes)
{
	return crashes->pending.count ?
		       crashes->pending.items[0]->counts.start_ns :
		       UINT64_MAX;
}

void crashes_wait(struct recorder *rec)
{
	uint64_t deadline_ns = clock_monotonic_ns() + FLUSH_NS;

	while (rec->crashes.pending.count &&
	       (dso_loader_is_behind(&rec->loader, UINT64_MAX) ||
		clock_monotonic_ns() < deadline_ns))
		condition_wait_until(&rec->crashes.pool.has_progress,
				     &rec->lock,
				     clock_monotonic_ns() + NS_PER_SECOND);
}

bool crashes_close(struct recorder *rec)
{
	struct crashes *crashes = &rec->crashes;

	if (crashes->pool.ops &&
	    !work_pool_close(&crashes->pool, NS_PER_SECOND))
		return false;
	while (crashes->pending.count)
		forget(&crashes->pool, &crashes->pending.items[0]->work);
	vec_free(&crashes->pending);
	return true;
}
