// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts equal stacks. Only a new one costs more than a hash and a comparison. */
#include "capture/tally.h"

#define KEY_START offsetof(struct ehprof_sample, image)
#define MAX_BYTES(rec) ((rec)->opts.frugal ? 4u << 20 : 1u << 30)

static const void *key_of(const struct ehprof_sample *sample)
{
	return (const char *)sample + KEY_START;
}

static bool is_same(const struct map_slot *slot, const void *wanted)
{
	const struct counted_stack *stack = slot->pointer;
	const struct ehprof_sample *sample = wanted;
	size_t size = sample_bytes(sample);

	return stack->sample.record.size == size &&
	       !((stack->sample.record.flags ^ sample->record.flags) &
		 EHPROF_SAMPLE_IO_WAIT) &&
	       !memcmp(key_of(&stack->sample), key_of(sample),
		       size - KEY_START);
}

static struct counted_stack *add_stack(struct tally *tally,
				       struct recorder *rec,
				       const struct ehprof_sample *sample)
{
	size_t size = sample_bytes(sample);
	size_t total = offsetof(struct counted_stack, sample) + size;
	struct counted_stack *stack = xmalloc(total);
	struct runtime_stack user = runtime_stack_of(sample);

	memcpy((char *)stack + offsetof(struct counted_stack, sample), sample,
	       size);
	stack->process = processes_get(rec, sample);
	stack->count = stack->sample.weight = 0;
	stack->sample.record.size = (uint32_t)size;
	for (size_t i = 0; i < user.nr_user; i++)
		if (user.user[i] & EHPROF_FRAME_IN_OBJECT &&
		    (!i || user.user[i] != user.user[i - 1]))
			objects_note_frame(rec, user.user[i]);
	if (!rec->opts.no_symbols)
		runtimes_notice(rec->runtimes, &user);
	tally->bytes += total;
	vec_push(&tally->stacks, stack);
	return stack;
}

/* Returns false if the stack is new and there is no room for it. */
static bool count(struct tally *tally, struct recorder *rec,
		  const struct ehprof_sample *sample, size_t max_bytes)
{
	uint64_t hash =
		hash_bytes(key_of(sample), sample_bytes(sample) - KEY_START, 0);
	struct map_slot *slot =
		map_find(&tally->by_hash, hash, is_same, sample);
	struct counted_stack *stack;
	uint64_t weight;

	if (!slot) {
		if (tally->bytes > max_bytes)
			return false;
		slot = map_add(&tally->by_hash, hash);
		slot->pointer = add_stack(tally, rec, sample);
	}
	stack = slot->pointer;
	stack->count++;
	weight = MIN(sample->weight, PROFILE_MAX_TOTAL - tally->weight);
	stack->sample.weight += weight;
	tally->weight += weight;
	return true;
}

void tally_add(struct tally *tally, struct recorder *rec,
	       const struct ehprof_sample *sample)
{
	struct ehprof_sample bare;

	if (count(tally, rec, sample, MAX_BYTES(rec)))
		return;
	bare = *sample;
	bare.nr_kernel = bare.nr_user = bare.nr_script = 0;
	bare.end = END_OVERFLOWED;
	count(tally, rec, &bare, SIZE_MAX);
	rec->stats.overflowed++;
}

void tally_free(struct tally *tally)
{
	vec_for_each(stack, &tally->stacks)
		free(*stack);
	vec_free(&tally->stacks);
	map_free(&tally->by_hash);
}
