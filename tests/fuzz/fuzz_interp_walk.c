// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows any layout that the module accepts, through any memory. */
#include <stdlib.h>

#include "ehprof/records.h"
#include "ehprof/unwind/interp_walk.h"
#include "util/memory.h"

/* Each range is a block of its own, so that a load past one is caught. */
#define RANGE_BYTES 512
#define NR_RANGES 4
#define LOOKUP_STEPS 16
/* No step between two tests of the budget takes more than this. */
#define MAX_OVERDRAFT (16 * EHPROF_CHAIN_LOADS * 3 * (8 + LOOKUP_STEPS))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	struct ehprof_interp_layout layout;
	uint16_t thread_pointer, budget, max_words, is_raw;
};

static uint8_t *blocks[NR_RANGES];

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	u64 start = address - address % RANGE_BYTES;

	unwinder->budget -= LOOKUP_STEPS;
	if (address >> 63)
		return EHPROF_STOP_UNREADABLE;
	/* Memory repeats, so that most pointers lead somewhere. */
	*range = (struct ehprof_memory_range){
		start, start + RANGE_BYTES,
		(uintptr_t)blocks[start / RANGE_BYTES % NR_RANGES] - start
	};
	return EHPROF_STOP_NONE;
}

/* A @plain layout has CPython's shape, for which the follower has a fast path. */
static void fix_chain(struct ehprof_load_chain *chain, uint16_t word,
		      bool plain)
{
	chain->nr_loads = plain ? 1 :
				  chain->nr_loads % (EHPROF_CHAIN_LOADS + 1);
	if (plain)
		chain->offset[0] &= 256 - word;
}

/* Chance alone would rarely get past the checks. */
static void mend(struct ehprof_interp_layout *layout, bool plain)
{
	struct ehprof_load_chain *chains[] = {
		&layout->states.first,	&layout->states.next,
		&layout->threads.first, &layout->threads.next,
		&layout->frames.first,	&layout->frames.next,
		&layout->key,		&layout->frames_end,
		&layout->code,		&layout->position,
		&layout->frame_flags,	&layout->calls.first,
		&layout->calls.next,
	};
	uint16_t word = layout->isa & 1 ? 4 : 8;

	layout->isa = word == 4 ? EHPROF_ISA_ARM : EHPROF_ISA_X86_64;
	layout->flags &= 3;
	layout->anchor %= 4096;
	layout->key_slack %= 8192;
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		fix_chain(chains[i], word, plain);
	for (size_t i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++)
		fix_chain(&layout->fingerprint_fields[i], word, plain);
	if (plain) {
		layout->fingerprint_fields[3].nr_loads = 2;
		layout->frames_end.nr_loads = 0;
		layout->frame_stride = 0;
	}
}

static void follow(const struct input *input)
{
	static const struct ehprof_unwinder_ops ops = { .find_memory =
								find_memory };
	const struct ehprof_exec_mapping code = {
		0, 4096, EHPROF_FRAME(input->layout.id, 0)
	};
	AUTO_FREE struct ehprof_scratch *scratch =
		xcalloc(1, ehprof_scratch_size());
	struct ehprof_unwinder unwinder = { .ops = &ops,
					    .scratch = scratch,
					    .budget = input->budget };
	unsigned int room = input->max_words % (EHPROF_MAX_INTERP_WORDS + 1);
	AUTO_FREE u64 *words = xmalloc(room * sizeof(*words));
	unsigned int count = ehprof_interp_follow(&unwinder, &input->layout,
						  &code, input->thread_pointer,
						  words, room);

	if (count > room || unwinder.budget < -MAX_OVERDRAFT ||
	    (count && (count % 2 != 1 || !EHPROF_INTERP_STOP_REASON(words[0]) ||
		       EHPROF_INTERP_ID(words[0]) != input->layout.id)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { 0 };
	size_t at = MIN(size, sizeof(input));

	memcpy(&input, data, at);
	if (!(input.is_raw & 1))
		mend(&input.layout, input.is_raw & 8);
	if (!ehprof_interp_is_valid(&input.layout))
		return 0;
	for (size_t i = 0; i < NR_RANGES; i++) {
		size_t part = MIN(size - at, RANGE_BYTES);

		if (!blocks[i])
			blocks[i] = xmalloc(RANGE_BYTES);
		memset(blocks[i], 0, RANGE_BYTES);
		memcpy(blocks[i], data + at, part);
		at += part;
	}
	follow(&input);
	return 0;
}
