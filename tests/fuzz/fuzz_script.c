// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows any description that the module accepts, through any memory. */
#include <stdlib.h>

#include "ehprof/records.h"
#include "unwind/interp_walk.h"
#include "util/memory.h"

/* Small windows, each a block of its own, so that a load past one is caught. */
#define WINDOW_BYTES 64
#define NR_WINDOWS 32
#define LOOKUP_STEPS 16
/* No step between two tests of the budget takes more than this. */
#define MAX_OVERDRAFT (16 * EHPROF_CHAIN_LOADS * (1 + LOOKUP_STEPS) + 1)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	struct ehprof_interp_layout script;
	uint16_t thread_pointer, budget, max_words, is_raw;
};

static uint8_t *blocks[NR_WINDOWS];

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *walk,
					   u64 address,
					   struct ehprof_memory_range *window)
{
	u64 start = address - address % WINDOW_BYTES;

	walk->budget -= LOOKUP_STEPS;
	if (address >> 63)
		return EHPROF_STOP_UNREADABLE;
	/* Memory repeats, so that most pointers lead somewhere. */
	*window = (struct ehprof_memory_range){
		start, start + WINDOW_BYTES,
		(uintptr_t)blocks[start / WINDOW_BYTES % NR_WINDOWS] - start
	};
	return EHPROF_STOP_NONE;
}

static void mend_path(struct ehprof_load_chain *path, uint16_t word)
{
	path->nr_loads %= EHPROF_CHAIN_LOADS + 1;
	path->size = path->nr_loads ? word >> path->size % 3 : 0;
}

/* Chance alone would rarely get past the checks. */
static void mend(struct ehprof_interp_layout *script)
{
	struct ehprof_load_chain *paths[] = {
		&script->states.first,	&script->states.next,
		&script->threads.first, &script->threads.next,
		&script->frames.first,	&script->frames.next,
		&script->key,		&script->frames_end,
		&script->code,		&script->position,
		&script->frame_flags,	&script->calls.first,
		&script->calls.next,
	};
	uint16_t word = script->isa & 1 ? 4 : 8;

	script->isa = word == 4 ? EHPROF_ISA_ARM : EHPROF_ISA_X86_64;
	script->flags &= 3;
	script->unused = 0;
	script->anchor %= 4096;
	script->key_slack %= 8192;
	memset(script->reserved, 0, sizeof(script->reserved));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		mend_path(paths[i], word);
	for (size_t i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++)
		mend_path(&script->fingerprint_fields[i], word);
}

static void follow(const struct input *input)
{
	static const struct ehprof_unwinder_ops ops = { .find_memory =
								find_memory };
	const struct ehprof_exec_mapping code = {
		0, 4096, EHPROF_FRAME(input->script.id, 0)
	};
	struct ehprof_unwinder walk = { .ops = &ops, .budget = input->budget };
	unsigned int room = input->max_words % (EHPROF_MAX_INTERP_WORDS + 1);
	AUTO_FREE u64 *words = xmalloc(room * sizeof(*words));
	unsigned int count = ehprof_interp_follow(&walk, &input->script, &code,
						  input->thread_pointer, words,
						  room);

	if (count > room || walk.budget < -MAX_OVERDRAFT ||
	    (count && (count % 2 != 1 || !EHPROF_INTERP_STOP_REASON(words[0]) ||
		       EHPROF_INTERP_ID(words[0]) != input->script.id)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { 0 };
	size_t at = MIN(size, sizeof(input));

	memcpy(&input, data, at);
	if (!(input.is_raw & 1))
		mend(&input.script);
	if (!ehprof_interp_is_valid(&input.script))
		return 0;
	for (size_t i = 0; i < NR_WINDOWS; i++) {
		size_t part = MIN(size - at, WINDOW_BYTES);

		if (!blocks[i])
			blocks[i] = xmalloc(WINDOW_BYTES);
		memset(blocks[i], 0, WINDOW_BYTES);
		memcpy(blocks[i], data + at, part);
		at += part;
	}
	follow(&input);
	return 0;
}
