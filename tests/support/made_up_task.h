/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder's tests share: one made-up task, and its rules. */
#ifndef EHPROF_SUPPORT_MADE_UP_TASK_H
#define EHPROF_SUPPORT_MADE_UP_TASK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cfi/cfi_writer.h"
#include "support/model.h"

#define BYTES(...) \
	(const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ })
#define WORDS(...) \
	(const u64[]){ __VA_ARGS__ }, sizeof((u64[]){ __VA_ARGS__ }) / 8
/* Function N of the DSO has 64 bytes; function 0 is the outermost. */
#define AT(n, offset) (MODEL_DSO + 64ull * (n) + (offset))
#define FRAME(n, offset) (MODEL_IN_FILE + 64ull * (n) + (offset))
#define STACK(offset) (MODEL_STACK + (offset))
#define JIT(offset) (MODEL_JIT + (offset))
#define LEB(small) ((small)&0x7f)
#define SAVED(column, offset) CFA_OFFSET_EXTENDED_SF, column, LEB(offset)
#define X86_FRAME(bytes) CFA_DEF_CFA, RSP, bytes, SAVED(RIP, -8)

enum {
	RAX = 0,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	RIP = 16
};

static struct model *model;
static struct cfi_writer rows;
static struct unwind_table *chunk;

static inline int finish(void **state)
{
	if (model)
		model_free(TAKE(model));
	cfi_writer_free(&rows);
	free(TAKE(chunk));
	return 0;
}

static inline void function(unsigned int n, unsigned int flags,
			    const uint8_t *program, size_t size)
{
	cfi_writer_add_program(&rows, 64ull * n, 64ull * n + 64, program, size,
			       flags);
}

static inline void start(enum ehprof_isa isa, uint64_t pc)
{
	finish(NULL);
	model = model_new(isa);
	model->unwinder.regs.pc = pc;
	rows = (struct cfi_writer){ .isa = isa, .high = MODEL_REGION_BYTES };
	function(0, 0, BYTES(CFA_UNDEFINED, (uint8_t)cfi_ra_column(isa)));
}

static inline void stack(const u64 *words, size_t count)
{
	size_t word = ehprof_isa_info(rows.isa)->word_size;

	for (size_t i = 0; i < count; i++)
		model_write(model, STACK(i * word), &words[i], word);
}

static inline enum ehprof_stop_reason unwinder(void)
{
	free(chunk);
	chunk = cfi_writer_finish(&rows, MODEL_REGION_BYTES);
	model->table = (struct ehprof_table){ MODEL_IN_FILE, chunk->index,
					      chunk->bytes, chunk->nr_entries,
					      chunk->size };
	return ehprof_unwind(&model->unwinder);
}

/* Unwinds twice, so that the cached rules are tested too. */
static inline void expect(enum ehprof_stop_reason end, const u64 *frames,
			  size_t count)
{
	struct ehprof_unwinder before = model->unwinder;

	for (int pass = 0; pass < 2; pass++) {
		model->unwinder = before;
		assert_int_equal(unwinder(), end);
		assert_int_equal(model->unwinder.nr_frames, count);
		assert_memory_equal(model->frames, frames, count * sizeof(u64));
	}
}

#define TEST(name) cmocka_unit_test_teardown(name, finish)

#endif
