// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The C functions in the vDSO of a 32-bit x86 task. The kernel builds them with
 * frame pointers and, in many versions, with no CFI.
 */
#include "arch/x86_encoding.h"
#include "arch/x86_registers.h"
#include "cfi/cfi_provider.h"

#define MAX_TEXT_BYTES 16384

enum action {
	OTHER,
	PUSH_FP,
	SET_FP,
	POP_FP,
	MOVE_SP,
	RETURN,
	JUMP,
	FILL
};
enum stage {
	OUTSIDE,
	PUSHED,
	FRAMED,
	LOST
};

struct step {
	uint64_t address;
	enum action action;
};

struct vdso {
	VEC(struct row) made;
	uint64_t end;
};

static enum action action_of(const struct arch_ops *arch, const uint8_t *code,
			     size_t size)
{
	static const struct {
		const char *hex;
		enum action action;
	} known[] = {
		{ "55", PUSH_FP },   { "89e5", SET_FP }, { "5d", POP_FP },
		{ "c9", POP_FP },    { "5.", MOVE_SP },	 { "83ec", MOVE_SP },
		{ "81ec", MOVE_SP }, { "c3", RETURN },	 { "f3c3", RETURN },
		{ "e9", JUMP },	     { "eb", JUMP },	 { "ffe.", JUMP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (pattern_matches(code, size, known[i].hex))
			return known[i].action;
	return arch->padding_length(code, size) ? FILL : OTHER;
}

/* Code after a jump is in a frame, unless it makes one or returns without. */
static enum stage first_stage(const struct step *step, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (step[i].action == PUSH_FP || step[i].action == RETURN)
			return OUTSIDE;
		if (step[i].action == POP_FP || step[i].action == JUMP)
			break;
	}
	return FRAMED;
}

static enum stage next_stage(enum stage stage, enum action action)
{
	if (stage == FRAMED)
		return action == POP_FP ? OUTSIDE : FRAMED;
	if (action == OTHER || action == FILL)
		return stage;
	if (stage == OUTSIDE && action == PUSH_FP)
		return PUSHED;
	return stage == PUSHED && action == SET_FP ? FRAMED : LOST;
}

static struct row row_for(enum stage stage, uint64_t address)
{
	return (struct row){
		.address = address,
		.kind = stage == LOST ? ROW_UNKNOWN : ROW_FRAME,
		.cfa_reg = stage == FRAMED ? EBP : ESP,
		.cfa_offset = stage == OUTSIDE ? 4 : 8,
		.saved = 1u << EIP | (stage == OUTSIDE ? 0 : 1u << EBP),
		.lost = 1u << EBX | 1u << ESI | 1u << EDI,
		.offset = { [EBP] = -8, [EIP] = -4 },
	};
}

static void add_rows(struct vdso *vdso, const struct step *step, size_t count)
{
	enum stage stage = LOST, written = LOST;

	for (size_t i = 0; i < count; i++) {
		if (!i || step[i - 1].action == RETURN ||
		    step[i - 1].action == JUMP ||
		    (stage == LOST && step[i - 1].action == FILL))
			stage = first_stage(step + i, count - i);
		if (stage != written)
			vec_push(&vdso->made, row_for(stage, step[i].address));
		written = stage;
		stage = next_stage(stage, step[i].action);
	}
}

static void *vdso_open(struct cfi_context *context)
{
	struct elf_file *elf = context->elf;
	const struct elf_section *text = elf_section(elf, ".text");
	AUTO_VEC VEC(struct step) steps = { 0 };
	uint8_t code[MAX_TEXT_BYTES + X86_READ_AHEAD] = { 0 };
	struct vdso *vdso;
	struct x86_encoding insn;
	size_t at = 0;

	if (strcmp(context->info->path, "[vdso]") != 0 || !text ||
	    text->size > MAX_TEXT_BYTES ||
	    !elf_file_read(elf, text->file_offset, code, text->size))
		return NULL;
	for (; x86_split(code + at, text->size - at, false, &insn);
	     at += insn.length)
		vec_push(&steps,
			 (struct step){ text->address + at,
					action_of(context->arch, code + at,
						  insn.length) });

	vdso = xcalloc(1, sizeof(*vdso));
	vdso->end = text->address + at;
	add_rows(vdso, steps.items, steps.count);
	return vdso;
}

static void vdso_close(void *state)
{
	struct vdso *vdso = state;

	vec_free(&vdso->made);
	free(vdso);
}

static void vdso_cover(void *state, uint64_t start, uint64_t end,
		       struct cfi_writer *out)
{
	struct vdso *vdso = state;

	cfi_writer_add(out, vdso->made.items, vdso->made.count, vdso->end, 0);
}

const struct cfi_provider vdso32_provider = {
	.origin = RULE_DERIVED,
	.only_isa = EHPROF_ISA_X86_32,
	.open = vdso_open,
	.close = vdso_close,
	.cover = vdso_cover,
};
