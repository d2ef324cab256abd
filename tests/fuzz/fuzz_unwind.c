// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwinds any registers and stack through any .eh_frame. The fast path, the slow
 * path and an unwind that is resumed on its way must all find the same frames.
 */
#include <stdlib.h>

#include "support/model.h"
#include "util/memory.h"

#define FUNCTION_BYTES 128
#define MAX_FUNCTIONS (MODEL_REGION_BYTES / FUNCTION_BYTES)
#define CODE_BYTES 64
#define STACK_WORDS 64

/* Followed by .eh_frame records. A uint16_t becomes a word by widen(). */
struct input {
	uint8_t isa, flags, budget, failing_call;
	uint32_t invalid;
	uint16_t pc, reg[EHPROF_NR_REGS], stack[STACK_WORDS];
	uint8_t code[CODE_BYTES];
};

struct outcome {
	enum ehprof_stop_reason end;
	uint32_t nr_frames;
	u64 frames[MODEL_MAX_FRAMES];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Mostly an address in one of the model's regions. */
static uint64_t widen(uint16_t word)
{
	unsigned int region = word >> 14, offset = word & 0x1fff;

	if (region == MODEL_NR_REGIONS)
		return ehprof_extend_sign(word & 0x3fff, 14) * 0x0101010101ull;
	return (region + 1) * MODEL_STRIDE + offset;
}

static void fill(struct model *model, const struct input *in)
{
	const struct ehprof_isa_info *isa_info = ehprof_isa_info(in->isa);
	struct ehprof_regs *regs = &model->unwinder.regs;
	size_t word = isa_info ? isa_info->word_size : 8;

	for (size_t at = 0; at < MODEL_REGION_BYTES; at += CODE_BYTES) {
		model_write(model, MODEL_DSO + at, in->code, CODE_BYTES);
		model_write(model, MODEL_JIT + at, in->code, CODE_BYTES);
	}
	for (size_t i = 0; i < 2 * (size_t)STACK_WORDS; i++) {
		uint64_t value = widen(in->stack[i % STACK_WORDS]);

		model_write(model, MODEL_STACK + i * word, &value, word);
	}
	for (size_t i = 0; i < EHPROF_NR_REGS; i++)
		regs->reg[i] = widen(in->reg[i]);
	regs->pc = word == 8 ? widen(in->pc) : (uint32_t)widen(in->pc);
	regs->valid = ~in->invalid;
	regs->flags = in->flags & EHPROF_REGS_CALLER;
	regs->pointer_mask = in->flags & 4 ? 0xffffull << 48 : 0;
	model->hides_code = in->flags & 8;
	model->mapping_bytes = in->flags & 16 ? FUNCTION_BYTES : 0;
}

/* Gives each record but the first a function, whatever the record is. */
static void index_records(struct ehprof_table *table,
			  struct ehprof_index_entry *index)
{
	struct ehprof_cursor cur;

	table->index = index;
	cursor_init(&cur, table->bytes, table->size);
	while (table->nr_entries < MAX_FUNCTIONS &&
	       cursor_skip(&cur, cursor_unsigned(&cur, 4)) && !cur.failed) {
		index[table->nr_entries].start =
			(s32)table->nr_entries * FUNCTION_BYTES + 4;
		index[table->nr_entries++].fde = (u32)(cur.pos - table->bytes);
	}
}

enum style {
	AT_ONCE,
	ONE_BY_ONE,
	WITH_A_STACK_COPY
};

static void unwind_in_style(struct model *model, const struct input *in,
			    enum style style, struct outcome *out)
{
	struct ehprof_unwinder *unwinder = &model->unwinder;
	struct ehprof_regs regs = unwinder->regs;

	unwinder->nr_frames = 0;
	out->end = EHPROF_STOP_BUDGET;
	if (style == WITH_A_STACK_COPY) {
		unwinder->budget = in->budget;
		model->calls = 0;
		model->failing_call = in->failing_call;
		model->failure = EHPROF_STOP_NOT_LOADED;
		out->end = ehprof_unwind(unwinder);
		model->failing_call = 0;
	}
	while (out->end == EHPROF_STOP_BUDGET ||
	       out->end == EHPROF_STOP_NOT_LOADED ||
	       (out->end == EHPROF_STOP_TOO_DEEP &&
		unwinder->nr_frames < MODEL_MAX_FRAMES)) {
		/* With room for one frame, the fast path is not worth starting. */
		if (style == ONE_BY_ONE)
			unwinder->max_frames = unwinder->nr_frames + 1;
		unwinder->budget = INT32_MAX;
		out->end = ehprof_unwind(unwinder);
	}
	out->nr_frames = unwinder->nr_frames;
	memcpy(out->frames, unwinder->frames, sizeof(out->frames));
	/* Each call has its own allowance for showing that there is no gap. */
	for (size_t i = 0; i < out->nr_frames; i++)
		if (!(out->frames[i] & MODEL_IN_FILE))
			out->frames[i] &= ~EHPROF_FRAME_MAY_SKIP;
	unwinder->max_frames = MODEL_MAX_FRAMES;
	unwinder->regs = regs;
}

static void check_same(const struct outcome *a, const struct outcome *b)
{
	size_t shared = MIN(a->nr_frames, b->nr_frames);

	if (!a->end || a->end >= EHPROF_NR_STOP_REASONS ||
	    memcmp(a->frames, b->frames, shared * sizeof(u64)) != 0)
		abort();
	/* Each call counts the stack switches afresh. */
	if (a->end != EHPROF_STOP_NO_PROGRESS &&
	    (a->end != b->end || a->nr_frames != b->nr_frames))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ehprof_index_entry index[MAX_FUNCTIONS];
	struct outcome first, other;
	struct model *model;
	struct input in;
	uint64_t code;

	if (size < sizeof(in))
		return 0;
	memcpy(&in, data, sizeof(in));
	in.isa %= EHPROF_NR_ISAS;
	model = model_new(in.isa);
	fill(model, &in);
	model->table.bytes = data + sizeof(in);
	model->table.size = (u32)(size - sizeof(in));
	index_records(&model->table, index);

	/* The reader asks this of ARM code too, which the unwinder never does. */
	memcpy(&code, in.code, sizeof(code));
	if (ehprof_isa_info(in.isa) && ehprof_isa_info(in.isa)->ends_in_call)
		ehprof_isa_info(in.isa)->ends_in_call(code);

	unwind_in_style(model, &in, AT_ONCE, &first);
	unwind_in_style(model, &in, ONE_BY_ONE, &other);
	check_same(&first, &other);
	if (in.flags & 32)
		memset(model->unwinder.cache, 0, ehprof_cache_size());
	unwind_in_style(model, &in, WITH_A_STACK_COPY, &other);
	check_same(&first, &other);
	model_free(model);
	return 0;
}
