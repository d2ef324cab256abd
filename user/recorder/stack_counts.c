// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts equal stacks. Only a new one costs more than a hash and a comparison. */
#include "recorder/stack_counts.h"

#include "profile/sample_times.h"
#include "util/clock.h"
#include "util/free_memory.h"
#include "util/map.h"

#define KEY_START offsetof(struct ehprof_sample, exec_id)
#define HASH_START ((KEY_START + 7) / 8 * 8)
/* The free memory is looked up again each time that this much has been used. */
#define GRANT_BYTES (1u << 20)
/* A moment takes about five times its own size until its profile is written. */
#define MOMENT_COST (5 * sizeof(struct stack_moment))
#define FEW_MOMENTS 4096

struct wanted_stack {
	const struct ehprof_sample *sample;
	const struct process *process; /* NULL for any */
};

static const void *key_of(const struct ehprof_sample *sample)
{
	return (const char *)sample + KEY_START;
}

/* Every sample passes here, so it multiplies only once for each two words. */
static uint32_t hash_stack(const struct ehprof_sample *sample, size_t size)
{
	typedef unsigned long __attribute__((may_alias)) word;
	const word factor = (word)0x9e3779b97f4a7c15ULL;
	const word *at = (const word *)((const char *)sample + HASH_START);
	const word *end = (const word *)((const char *)sample + size);
	word hash = 0;

	for (; end - at >= 8; at += 8) {
		hash = ((hash + at[0]) ^ at[1]) * factor;
		hash = ((hash + at[2]) ^ at[3]) * factor;
		hash = ((hash + at[4]) ^ at[5]) * factor;
		hash = ((hash + at[6]) ^ at[7]) * factor;
		hash ^= hash >> sizeof(hash) * 4;
	}
	while (at < end)
		hash = (hash + *at++) * factor;
	return (uint32_t)hash_mix(hash, 0);
}

static bool is_same(const struct counted_stack *stack,
		    const struct wanted_stack *wanted, size_t size)
{
	const struct ehprof_sample *sample = wanted->sample;

	return stack->sample.record.size == size &&
	       (!wanted->process || stack->process == wanted->process) &&
	       !((stack->sample.record.flags ^ sample->record.flags) &
		 ~EHPROF_SAMPLE_STACK_COPY) &&
	       !memcmp(key_of(&stack->sample), key_of(sample),
		       size - KEY_START);
}

static struct counted_stack *add_stack(struct stack_counts *counts,
				       const struct wanted_stack *wanted)
{
	const struct ehprof_sample *sample = wanted->sample;
	size_t size = sample_bytes(sample);
	size_t total = offsetof(struct counted_stack, sample) + size;
	struct counted_stack *stack = xmalloc(total);

	memset(stack, 0, offsetof(struct counted_stack, sample));
	memcpy((char *)stack + offsetof(struct counted_stack, sample), sample,
	       size);
	stack->process = wanted->process;
	stack->sample.weight = 0;
	stack->sample.record.size = (uint32_t)size;
	counts->bytes += total;
	vec_push(&counts->stacks, stack);
	return stack;
}

static bool has_room(struct stack_counts *counts, uint64_t now_ns)
{
	if (counts->bytes < counts->granted_bytes + GRANT_BYTES)
		return true;
	if (counts->refused_ns && now_ns - counts->refused_ns < NS_PER_SECOND)
		return false;
	if (!recorder_limits_allow_stacks(counts->limits, counts->bytes,
					  free_memory_bytes())) {
		counts->refused_ns = now_ns;
		return false;
	}
	counts->granted_bytes = counts->bytes;
	return true;
}

static void add_time(struct stack_counts *counts, struct counted_stack *stack,
		     const struct stack_moment *moment)
{
	vec_push(&stack->times, *moment);
	counts->bytes += sizeof(*stack->times.items);
}

void stack_counts_keep_times(struct stack_counts *counts,
			     struct counted_stack *stack)
{
	add_time(counts, stack,
		 &counts->moments.items[stack->first_moment - 1]);
	counts->bytes += stack->times.capacity * sizeof(*stack->times.items);
}

/* There must be room for one more. */
static inline void add_moment(struct stack_counts *counts,
			      struct counted_stack *stack,
			      const struct stack_moment *moment)
{
	struct stack_moment *moments = counts->moments.items;
	uint32_t link = (uint32_t)counts->moments.count + 1;

	if (stack->last_moment) {
		struct stack_moment *last = &moments[stack->last_moment - 1];

		if (moment->time_ns - last->time_ns < counts->step_ns &&
		    moment->count <= UINT32_MAX - last->count) {
			last->weight += moment->weight;
			last->count += moment->count;
			return;
		}
		last->next = link;
	} else {
		stack->first_moment = link;
	}
	stack->last_moment = link;
	moments[link - 1] = *moment;
	moments[link - 1].next = 0;
	counts->moments.count++;
}

static void lengthen_step(struct stack_counts *counts)
{
	AUTO_FREE struct stack_moment *old = TAKE(counts->moments.items);

	counts->step_ns = MAX(counts->step_ns * 10, 10 * NS_PER_MS);
	counts->moments.items =
		xreallocarray(NULL, counts->moments.capacity, sizeof(*old));
	counts->moments.count = 0;
	vec_for_each(each, &counts->stacks) {
		struct counted_stack *stack = *each;
		uint32_t link = stack->first_moment;

		stack->first_moment = stack->last_moment = 0;
		for (; link; link = old[link - 1].next)
			add_moment(counts, stack, &old[link - 1]);
	}
}

/*
 * Short of memory, times get coarser, and no stack is lost for their sake. That
 * gains nothing while each stack has only a few.
 */
static __attribute__((noinline)) void
make_room_for_moments(struct stack_counts *counts)
{
	size_t count = counts->moments.count;

	counts->step_ns = counts->step_ns ?: PROFILE_FINEST_STEP_NS;
	if (count >= FEW_MOMENTS && count / 2 > counts->stacks.count &&
	    !recorder_limits_allow_stacks(counts->limits, count * MOMENT_COST,
					  free_memory_bytes())) {
		while (counts->moments.count > count / 4 * 3 &&
		       counts->step_ns < 1000 * NS_PER_SECOND)
			lengthen_step(counts);
	}
	vec_reserve(&counts->moments, 1);
}

/* Returns NULL if that would take memory, and there is none unless @always. */
static inline __attribute__((always_inline)) struct counted_stack *
count(struct stack_counts *counts, const struct wanted_stack *wanted,
      uint64_t now_ns, bool always)
{
	const struct ehprof_sample *sample = wanted->sample;
	size_t size = sample_bytes(sample);
	uint32_t hash = hash_stack(sample, size);
	struct counted_stack *stack = NULL;
	struct stack_moment moment;
	struct index_slot *slot;

	hash_index_for_each(slot, &counts->index, hash) {
		if (is_same(counts->stacks.items[slot->number - 1], wanted,
			    size)) {
			stack = counts->stacks.items[slot->number - 1];
			break;
		}
	}
	if ((!stack || stack->times.items) && !always &&
	    !has_room(counts, now_ns))
		return NULL;
	if (!stack) {
		stack = add_stack(counts, wanted);
		hash_index_fill(&counts->index, slot, hash,
				counts->stacks.count);
	}
	moment = (struct stack_moment){
		.time_ns = sample->time_ns,
		.weight =
			MIN(sample->weight, PROFILE_MAX_TOTAL - counts->weight),
		.count = (uint32_t)MIN(sample_events(sample), UINT32_MAX),
	};
	if (stack->times.items) {
		add_time(counts, stack, &moment);
	} else {
		if (counts->moments.count == counts->moments.capacity)
			make_room_for_moments(counts);
		add_moment(counts, stack, &moment);
	}
	stack->count++;
	stack->sample.weight += moment.weight;
	counts->weight += moment.weight;
	return stack;
}

static __attribute__((noinline)) struct counted_stack *
count_without_frames(struct stack_counts *counts,
		     const struct ehprof_sample *sample,
		     const struct process *process, uint64_t now_ns)
{
	struct ehprof_sample bare = *sample;
	const struct wanted_stack wanted = { &bare, process };

	bare.nr_kernel = bare.nr_user = bare.nr_interp = 0;
	bare.stop_reason = EHPROF_STOP_NO_ROOM;
	return count(counts, &wanted, now_ns, true);
}

struct counted_stack *stack_counts_add(struct stack_counts *counts,
				       const struct ehprof_sample *sample,
				       const struct process *process,
				       uint64_t now_ns)
{
	const struct wanted_stack wanted = { sample, process };

	return count(counts, &wanted, now_ns, false) ?:
		       count_without_frames(counts, sample, process, now_ns);
}

void stack_counts_free(struct stack_counts *counts)
{
	vec_for_each(stack, &counts->stacks) {
		vec_free(&(*stack)->times);
		free(*stack);
	}
	vec_free(&counts->stacks);
	vec_free(&counts->moments);
	hash_index_free(&counts->index);
}
