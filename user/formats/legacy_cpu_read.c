// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads gperftools' CPU profile, which is in words of the profiled machine:
 *
 *	0, 3, 1 for Java or else 0, the period in microseconds, 0
 *	for each stack: its count, its depth, and its addresses from the leaf
 *	0, 1, 0
 *
 * The memory map follows as text.
 */
#include "formats/legacy_stacks.h"

#define MAX_PERIOD_US 1000000000
/* The kernel's trampoline and the profiler's handler. */
#define MAX_SIGNAL_FRAMES 2
/* One stack in this many may lack them. */
#define ODD_STACK_RATIO 32
#define LARGEST_FUNCTION (1U << 20)

struct words {
	struct span rest;
	size_t size; /* of a word */
	bool big_endian;
};

static size_t words_left(const struct words *words)
{
	return span_length(words->rest) / words->size;
}

/* There must be one left. */
static uint64_t take_word(struct words *words)
{
	const uint8_t *bytes = (const uint8_t *)words->rest.at;
	uint64_t word = 0;

	for (size_t i = 0; i < words->size; i++)
		word = word << 8 |
		       bytes[words->big_endian ? i : words->size - 1 - i];
	words->rest.at += words->size;
	return word;
}

struct header {
	uint64_t is_java, period_us;
};

static bool read_header(struct span data, struct words *words,
			struct header *header)
{
	for (int layout = 0; layout < 4; layout++) {
		*words = (struct words){ data, layout & 2 ? 8 : 4, layout & 1 };
		if (words_left(words) < 5 || take_word(words) ||
		    take_word(words) != 3)
			continue;
		header->is_java = take_word(words);
		header->period_us = take_word(words);
		if (header->is_java <= 1 && header->period_us &&
		    header->period_us <= MAX_PERIOD_US && !take_word(words))
			return true;
	}
	return false;
}

bool legacy_cpu_detect(struct span data)
{
	struct header header;
	struct words words;

	return read_header(data, &words, &header);
}

/* The second address that more than half of the stacks have, if there is one. */
static uint64_t usual_caller(const struct legacy_stacks *stacks)
{
	uint64_t caller = 0;
	size_t lead = 0;

	vec_for_each(stack, &stacks->list) {
		if (stack->depth < 2)
			continue;
		if (!lead)
			caller = stacks->addresses.items[stack->first + 1];
		if (caller == stacks->addresses.items[stack->first + 1])
			lead++;
		else
			lead--;
	}
	return caller;
}

/*
 * Some versions leave the signal's frames under the leaf. Being in nearly every
 * stack is not enough to tell, since so is the one caller of a hot function. But
 * such a caller's leaves lie close together, and do not appear again below it.
 */
static bool is_signal_frame(const struct legacy_stacks *stacks, uint64_t caller)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	size_t count = 0, repeats = 0, all = stacks->list.count;

	vec_for_each(stack, &stacks->list) {
		const uint64_t *frames;

		if (stack->depth < 2)
			continue;
		frames = stacks->addresses.items + stack->first;
		if (frames[1] != caller)
			continue;
		count++;
		lowest = MIN(lowest, frames[0]);
		highest = MAX(highest, frames[0]);
		repeats += (stack->depth > 2 && frames[2] == frames[0]) ||
			   (stack->depth > 3 && frames[3] == frames[0]);
	}
	return count && count >= all - all / ODD_STACK_RATIO &&
	       (repeats == count || (count >= ODD_STACK_RATIO &&
				     highest - lowest > LARGEST_FUNCTION));
}

static void remove_signal_frames(struct legacy_stacks *stacks)
{
	for (int i = 0; i < MAX_SIGNAL_FRAMES; i++) {
		uint64_t caller = usual_caller(stacks);
		uint64_t *addresses = stacks->addresses.items;

		if (!is_signal_frame(stacks, caller))
			return;
		vec_for_each(stack, &stacks->list) {
			if (stack->depth < 2 ||
			    addresses[stack->first + 1] != caller)
				continue;
			addresses[stack->first + 1] = addresses[stack->first];
			stack->first++;
			stack->depth--;
		}
	}
}

/* Sets @is_last at the mark that follows the stacks. */
static struct error *read_stack(struct words *words,
				struct legacy_stacks *stacks, bool *is_last)
{
	uint64_t count, depth;

	if (words_left(words) < 2)
		return error_new("the file is truncated");
	count = take_word(words);
	depth = take_word(words);
	if (depth > words_left(words))
		return error_new("the file is truncated");
	for (uint64_t i = 0; i < depth; i++)
		vec_push(&stacks->addresses, take_word(words));
	*is_last = !count && depth == 1 &&
		   !stacks->addresses.items[stacks->addresses.count - 1];
	if (*is_last)
		return NULL;
	return legacy_stacks_add(
		stacks,
		(double[]){ (double)count,
			    (double)count * (double)stacks->profile->period },
		0);
}

struct error *legacy_cpu_read(struct import *import, struct span data)
{
	struct profile *profile = import->profile;
	AUTO_LEGACY_STACKS struct legacy_stacks stacks = { profile };
	struct header header = { 0 };
	bool is_last = false;
	struct words words;

	read_header(data, &words, &header);
	stacks.is_java = header.is_java;
	stacks.leaf_is_pc = true;
	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	profile->period_type = profile->types[1];
	profile->period = (int64_t)header.period_us * 1000;
	while (!is_last && span_length(words.rest)) {
		size_t at = (size_t)(words.rest.at - data.at);

		TRY(error_context(read_stack(&words, &stacks, &is_last),
				  "at byte %zu", at));
	}
	if (!stacks.is_java)
		remove_signal_frames(&stacks);
	if (!span_length(words.rest))
		buf_add_text(
			&import->notes,
			"it ends with no memory map, so its addresses cannot be named\n");
	legacy_stacks_finish(&stacks, words.rest);
	return NULL;
}
