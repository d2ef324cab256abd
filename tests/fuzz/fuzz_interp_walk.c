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
/* The follower reads nothing below this. */
#define FIRST_ADDRESS 4096
/* No step between two tests of the budget takes more than this. */
#define MAX_OVERDRAFT (16 * EHPROF_CHAIN_LOADS * 3 * (8 + LOOKUP_STEPS))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	struct ehprof_interp_layout layout;
	uint16_t thread_pointer, budget, max_words, choices;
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

static bool read_absent(unsigned long address, void *out, size_t size)
{
	if (address % RANGE_BYTES + size > RANGE_BYTES)
		abort();
	memcpy(out,
	       blocks[address / RANGE_BYTES % NR_RANGES] +
		       address % RANGE_BYTES,
	       size);
	return address % 65536 < 60000;
}

/* With @is_plain, it has the one load for which the follower has a fast path. */
static void mend_chain(struct ehprof_load_chain *chain, bool is_plain)
{
	chain->nr_loads = is_plain ? 1 :
				     chain->nr_loads % (EHPROF_CHAIN_LOADS + 1);
	chain->shift = 0;
	chain->mask = chain->nr_loads || chain->mask & 8 ? UINT64_MAX : 0;
}

/* Chance alone would rarely get past the checks. */
static void mend(struct ehprof_interp_layout *layout, bool is_plain,
		 bool searches)
{
	struct ehprof_load_chain *chains[] = {
		&layout->states.first,
		&layout->states.next,
		&layout->threads.first,
		&layout->threads.next,
		&layout->first_frame.base,
		&layout->first_frame.index,
		&layout->frames_end.base,
		&layout->frames_end.index,
		&layout->key,
		&layout->next_frame,
		&layout->frame_flags,
		&layout->frame_type,
		&layout->calls.first,
		&layout->calls.next,
	};

	layout->isa = layout->isa & 1 ? EHPROF_ISA_ARM : EHPROF_ISA_X86_64;
	layout->reserved = 0;
	layout->anchor %= 4096;
	layout->search.loop_bytes *= searches;
	layout->search.tag.mask = 8;
	layout->search.tag_value &= 8;
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		mend_chain(chains[i], is_plain);
	for (size_t i = 0; i < ARRAY_SIZE(layout->kinds); i++) {
		struct ehprof_entry_layout *kind = &layout->kinds[i];

		mend_chain(&kind->code, is_plain);
		mend_chain(&kind->position, is_plain);
		for (size_t j = 0; j < EHPROF_INTERP_FINGERPRINT_FIELDS; j++)
			mend_chain(&kind->fingerprint_fields[j], is_plain);
	}
}

static void follow(const struct input *input)
{
	static const struct ehprof_unwinder_ops ops[] = {
		{ .find_memory = find_memory },
		{ .read_absent = read_absent },
	};
	const struct ehprof_interp_task task = { FIRST_ADDRESS, FIRST_ADDRESS,
						 input->thread_pointer };
	AUTO_FREE struct ehprof_scratch *scratch =
		xcalloc(1, ehprof_scratch_size());
	struct ehprof_unwinder unwinder = { .ops = &ops[input->choices >> 4 & 1],
					    .scratch = scratch,
					    .budget = input->budget };
	unsigned int room = input->max_words % (EHPROF_MAX_INTERP_WORDS + 1);
	AUTO_FREE u64 *words = xmalloc(room * sizeof(*words));
	unsigned int count = ehprof_interp_follow(&unwinder, &input->layout,
						  &task, words, room);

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
	if (!(input.choices & 1))
		mend(&input.layout, input.choices & 8, input.choices & 32);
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
