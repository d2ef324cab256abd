// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts equal stacks. Only a new one costs more than a hash and a comparison. */
#include "recorder/stack_counts.h"

#include "util/free_memory.h"

#define KEY_START offsetof(struct ehprof_sample, exec_id)
/* The free memory is looked up again each time that this much has been used. */
#define GRANT_BYTES (1u << 20)

struct wanted_stack {
	const struct ehprof_sample *sample;
	const struct process *process; /* NULL for any */
};

static const void *key_of(const struct ehprof_sample *sample)
{
	return (const char *)sample + KEY_START;
}

static bool is_same(const struct map_slot *slot, const void *context)
{
	const struct counted_stack *stack = slot->pointer;
	const struct wanted_stack *wanted = context;
	const struct ehprof_sample *sample = wanted->sample;
	size_t size = sample_bytes(sample);

	return stack->sample.record.size == size &&
	       (!wanted->process || stack->process == wanted->process) &&
	       !((stack->sample.record.flags ^ sample->record.flags) &
		 EHPROF_SAMPLE_IO_WAIT) &&
	       !memcmp(key_of(&stack->sample), key_of(sample),
		       size - KEY_START);
}

static struct counted_stack *add_stack(struct tally *tally,
				       struct recorder *rec,
				       const struct wanted_stack *wanted)
{
	const struct ehprof_sample *sample = wanted->sample;
	size_t size = sample_bytes(sample);
	size_t total = offsetof(struct counted_stack, sample) + size;
	struct counted_stack *stack = xmalloc(total);
	struct runtime_stack user = runtime_stack_of(sample);
	bool generated = false;

	memset(stack, 0, offsetof(struct counted_stack, sample));
	memcpy((char *)stack + offsetof(struct counted_stack, sample), sample,
	       size);
	stack->process = wanted->process ?: processes_get(rec, sample);
	stack->sample.weight = 0;
	stack->sample.record.size = (uint32_t)size;
	for (size_t i = 0; i < user.nr_user; i++) {
		if (!(user.user[i] & EHPROF_FRAME_IN_DSO))
			generated = true;
		else if (!i || user.user[i] != user.user[i - 1])
			dso_cache_note_frame(rec, user.user[i]);
	}
	if (!rec->opts.no_symbols && generated)
		vec_reserve(&stack->times, 1);
	else if (!rec->opts.no_symbols)
		runtimes_notice(rec->runtimes, &user);
	tally->bytes +=
		total + stack->times.capacity * sizeof(*stack->times.items);
	vec_push(&tally->stacks, stack);
	return stack;
}

static bool has_room(struct tally *tally, const struct recorder *rec)
{
	if (tally->bytes < tally->granted_bytes + GRANT_BYTES)
		return true;
	if (tally->refused_ns &&
	    rec->now_ns - tally->refused_ns < NS_PER_SECOND)
		return false;
	if (!recorder_limits_allow_stacks(tally->bytes, free_memory_bytes())) {
		tally->refused_ns = rec->now_ns;
		return false;
	}
	tally->granted_bytes = tally->bytes;
	return true;
}

static void add_time(struct tally *tally, struct recorder *rec,
		     struct counted_stack *stack,
		     const struct ehprof_sample *sample, uint64_t weight)
{
	struct runtime_stack user = runtime_stack_of(sample);

	vec_push(&stack->times, { sample->time_ns, weight });
	tally->bytes += sizeof(*stack->times.items);
	runtimes_notice(rec->runtimes, &user);
}

/* Returns false if that would take memory, and there is none unless @always. */
static bool count(struct tally *tally, struct recorder *rec,
		  const struct wanted_stack *wanted, bool always)
{
	const struct ehprof_sample *sample = wanted->sample;
	uint64_t hash =
		hash_bytes(key_of(sample), sample_bytes(sample) - KEY_START, 0);
	struct map_slot *slot =
		map_find(&tally->by_hash, hash, is_same, wanted);
	struct counted_stack *stack = slot ? slot->pointer : NULL;
	uint64_t weight =
		MIN(sample->weight, PROFILE_MAX_TOTAL - tally->weight);

	if ((!stack || stack->times.items) && !always && !has_room(tally, rec))
		return false;
	if (!stack) {
		stack = add_stack(tally, rec, wanted);
		map_add(&tally->by_hash, hash)->pointer = stack;
	}
	if (stack->times.items)
		add_time(tally, rec, stack, sample, weight);
	stack->count++;
	stack->sample.weight += weight;
	tally->weight += weight;
	return true;
}

bool tally_add(struct tally *tally, struct recorder *rec,
	       const struct ehprof_sample *sample,
	       const struct process *process)
{
	struct wanted_stack wanted = { sample, process };
	struct ehprof_sample bare;

	if (count(tally, rec, &wanted, false))
		return true;
	bare = *sample;
	bare.nr_kernel = bare.nr_user = bare.nr_interp = 0;
	bare.stop_reason = EHPROF_STOP_NO_ROOM;
	wanted.sample = &bare;
	count(tally, rec, &wanted, true);
	return false;
}

void tally_free(struct tally *tally)
{
	vec_for_each(stack, &tally->stacks) {
		vec_free(&(*stack)->times);
		free(*stack);
	}
	vec_free(&tally->stacks);
	map_free(&tally->by_hash);
}
