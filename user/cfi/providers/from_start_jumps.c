// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * On RISC-V, musl's _start leaves the program by tail calls alone, with the link
 * register as the dynamic linker left it. So the PLT stub that it ends in has no
 * caller, although any other stub has one.
 */
#include "arch/insn.h"
#include "cfi/cfi_provider.h"
#include "elf/code_reader.h"

#define MAX_STEPS 32

struct step {
	uint32_t start, end;
};

struct start_jumps {
	size_t count;
	struct step steps[MAX_STEPS];
};

static int compare_steps(const void *a, const void *b)
{
	const struct step *one = a, *other = b;

	return (one->start > other->start) - (one->start < other->start);
}

/* A library's entry point can be any function, but none realigns its stack. */
static bool follow(const struct insn_decoder *decoder, struct code_reader *code,
		   uint32_t address, struct start_jumps *path)
{
	bool realigns = false;

	while (path->count < MAX_STEPS) {
		struct insn insn = insn_blank();

		decoder->decode(code, address, &insn);
		path->steps[path->count++] =
			(struct step){ address, address + insn.size };
		realigns |= (insn.clobbers & REG_BIT(decoder->sp)) &&
			    insn.op != OP_ADD;
		if (insn.condition ||
		    (insn.flow != FLOW_NEXT && insn.flow != FLOW_JUMP))
			return realigns && insn.flow == FLOW_INDIRECT_JUMP;
		address = insn.flow == FLOW_JUMP ? insn.target :
						   address + insn.size;
	}
	return false;
}

static void *start_jumps_open(struct cfi_context *context)
{
	uint64_t entry = context->info->entry;
	struct start_jumps path = { 0 };
	struct code_reader *code;
	bool found;

	if (!entry || entry > UINT32_MAX || !context->arch->decoder)
		return NULL;
	code = code_reader_new(context->elf, 0);
	found = follow(context->arch->decoder, code, (uint32_t)entry, &path);
	code_reader_free(code);
	qsort(path.steps, path.count, sizeof(path.steps[0]), compare_steps);
	return found ? xmemdup(&path, sizeof(path)) : NULL;
}

static void start_jumps_cover(void *state, uint64_t start, uint64_t end,
			      struct cfi_writer *out)
{
	const struct start_jumps *path = state;

	for (size_t i = 0; i < path->count; i++) {
		struct row row = { path->steps[i].start, ROW_OUTERMOST };

		cfi_writer_add(out, &row, 1, path->steps[i].end, 0);
	}
}

const struct cfi_provider start_jumps_provider = {
	.origin = RULE_STUB,
	.only_isa = EHPROF_ISA_RISCV64,
	.open = start_jumps_open,
	.close = free,
	.cover = start_jumps_cover,
};
