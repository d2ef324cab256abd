// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The few instructions in C libraries and vDSOs that no call leads to, or that
 * two stacks share: the return from a signal, the start of a thread or a fiber,
 * and lazy binding. Their CFI is missing or wrong, so their bytes tell them.
 */
#include "cfi/cfi_provider.h"

/* Further than any pattern and its rules reach from one another. */
#define MARGIN 96
/* Code is searched in pieces, since a board has no room for a whole table's. */
#define PIECE_BYTES 8192
#define MAX_FRAME_BYTES (1 << 30)
#define MAX_OWN_CFI_BYTES 2048
#define RISCV_T1 6

static void add_signal_frame(const struct cfi_context *context,
			     struct cfi_writer *out, uint64_t start,
			     uint64_t end, unsigned int offset,
			     unsigned int flags)
{
	const struct ehprof_isa_info *isa = context->isa;
	const uint8_t *columns = context->arch->signal_columns;
	uint8_t program[3 + 4 * EHPROF_NR_COLUMNS] = { CFA_DEF_CFA, isa->sp };
	size_t count = columns ? context->arch->nr_signal_columns :
				 isa->pc + 1u;
	size_t size = 3,
	       slot = context->arch->signal_slot_bytes ?: isa->word_size;

	if (context->info->is_big_endian)
		offset += slot - isa->word_size;
	for (size_t i = 0; i < count; i++, offset += slot) {
		if (columns && columns[i] == EHPROF_NO_COLUMN)
			continue;
		program[size++] = CFA_OFFSET_EXTENDED;
		program[size++] = columns ? columns[i] : (uint8_t)i;
		program[size++] = (uint8_t)(offset | 0x80);
		program[size++] = (uint8_t)(offset >> 7);
	}
	cfi_writer_add_program(out, start, end, program, size,
			       flags | ROWS_SIGNAL_FRAME);
}

/* The system call returns 0 to the new thread, whose return address is 0 too. */
static void add_clone(const struct cfi_context *context, struct cfi_writer *out,
		      uint64_t start, uint64_t end, uint8_t frame_bytes)
{
	const struct ehprof_isa_info *isa = context->isa;
	/* clang-format off */
	const uint8_t rules[] = {
		CFA_DEF_CFA, isa->sp, frame_bytes,
		CFA_VAL_EXPRESSION, isa->pc, 12,
			EXPR_BREG0 + context->arch->syscall_result, 0,
			EXPR_BRA, 4, 0,
			EXPR_LIT0, EXPR_SKIP, 3, 0,
	};
	const uint8_t on_top[] = {
		EXPR_LIT0 + isa->word_size, EXPR_MINUS, EXPR_DEREF,
	};
	const uint8_t in_link[] = { EXPR_BREGX, isa->link, 0 };
	/* clang-format on */
	AUTO_BUF struct buf program = { 0 };

	buf_add(&program, rules, sizeof(rules));
	buf_add(&program, isa->link == EHPROF_NO_COLUMN ? on_top : in_link,
		sizeof(on_top));
	for (uint32_t left = context->arch->clone_clobbers; left;
	     left &= left - 1) {
		buf_add_char(&program, CFA_UNDEFINED);
		buf_add_char(&program, (char)ehprof_lowest_bit(left));
	}
	cfi_writer_add_program(out, start, end, (uint8_t *)program.data,
			       program.size, 0);
}

/* Only the stack pointer has moved, so the copies of registers do not matter. */
static void add_millicode(const struct cfi_context *context,
			  struct cfi_writer *out, uint64_t start, uint64_t end,
			  const struct stub_rule *rule)
{
	uint8_t sp = context->isa->sp, bytes = (uint8_t)rule->frame_bytes;
	/* clang-format off */
	const uint8_t fixed[] = { CFA_DEF_CFA, sp, bytes };
	const uint8_t less_t1[] = {
		CFA_DEF_CFA_EXPRESSION, 7,
			EXPR_BREG0 + sp, 0, EXPR_BREG0 + RISCV_T1, 0, EXPR_MINUS,
			EXPR_PLUS_UCONST, bytes,
	};
	/* clang-format on */
	bool is_fixed = rule->kind == STUB_MILLICODE;

	cfi_writer_add_program(out, start, end, is_fixed ? fixed : less_t1,
			       is_fixed ? sizeof(fixed) : sizeof(less_t1),
			       ROWS_MILLICODE);
}

/* False if no table covers @address, or its rule does not start from sp. */
static bool row_of_own_cfi(struct cfi_context *context, uint64_t address,
			   struct row *row)
{
	struct fde_index *index = fde_index_at(context->eh_frame, address) ?
					  context->eh_frame :
					  context->debug_frame;
	const struct fde_record *own = fde_index_at(index, address);
	CLEANUP(cfi_writer_free)
	struct cfi_writer writer = {
		.isa = context->info->isa,
		.is_big_endian = context->info->is_big_endian,
		.start = address,
		.low = address,
		.high = address + 1,
	};
	struct ehprof_cfi cfi;

	if (!own || fde_index_full_size(index) > MAX_OWN_CFI_BYTES ||
	    (fde_index_full_size(index) && !fde_index_read_full(index)))
		return false;
	cfi_writer_add_record(&writer, own);
	if (!cfi_writer_interpret(&writer, &cfi) || cfi.row.cfa_is_expression ||
	    cfi.row.cfa_reg != context->isa->sp ||
	    cfi.row.cfa_offset > MAX_FRAME_BYTES)
		return false;
	row->cfa_offset = cfi.row.cfa_offset;
	for (unsigned int reg = 0; reg < EHPROF_NR_REGS; reg++) {
		if (cfi.row.how[reg] == EHPROF_AT_OFFSET)
			row_save(row, reg, cfi.row.value[reg]);
		else if (cfi.row.how[reg] != EHPROF_SAME)
			row->lost |= 1u << reg;
	}
	return true;
}

static void add_rule(struct cfi_context *context, struct cfi_writer *out,
		     uint64_t address, const struct stub_rule *rule)
{
	uint64_t end = address + (uint64_t)(int64_t)rule->end;
	struct row row = { .address = address + (uint64_t)(int64_t)rule->start,
			   .kind = ROW_FRAME,
			   .cfa_reg = context->isa->sp };

	switch (rule->kind) {
	case STUB_SIGNAL:
		/* A return here is looked up by the byte before it. */
		if (!rule->start)
			add_signal_frame(context, out, address - 1, address,
					 rule->regs_offset,
					 ROWS_CALL_SITES_ONLY);
		/* Likewise the last byte may stand for the next trampoline. */
		add_signal_frame(context, out, row.address,
				 end - (rule->end - rule->start > 1),
				 rule->regs_offset, 0);
		return;
	case STUB_CLONE:
		add_clone(context, out, row.address, end,
			  (uint8_t)rule->frame_bytes);
		return;
	case STUB_MILLICODE:
	case STUB_MILLICODE_END:
		add_millicode(context, out, row.address, end, rule);
		return;
	case STUB_RETURN_IN_REG:
		row.ra_in_reg = true;
		row.ra_reg = (uint8_t)rule->ra_reg;
		break;
	case STUB_UNDESCRIBED:
		if (!row_of_own_cfi(context, address, &row))
			return;
		row.cfa_offset += rule->frame_bytes;
		break;
	case STUB_LINK_FRAME:
		row.cfa_offset = rule->frame_bytes;
		break;
	case STUB_FRAME:
		row.cfa_offset = rule->frame_bytes;
		if (rule->frame_bytes)
			row_save(&row, cfi_ra_column(out->isa),
				 -context->isa->word_size - rule->above_ra);
		break;
	default:
		row.kind = ROW_OUTERMOST;
	}
	cfi_writer_add(out, &row, 1, end,
		       rule->kind == STUB_FIBER ? ROWS_CALL_SITES_ONLY : 0);
}

/* While sigreturn runs, the pc is the address after its last instruction. */
static void add_signal_tail(struct cfi_context *context, struct cfi_writer *out,
			    uint64_t end, const struct stub_rule *rule)
{
	uint8_t code[16];

	if (block_cache_read_around(&context->blocks, end, 0, code,
				    sizeof(code)) &&
	    context->arch->padding_length(code, sizeof(code)) &&
	    !fde_index_at(context->eh_frame, end))
		add_signal_frame(context, out, end, end + 1, rule->regs_offset,
				 0);
}

static void add_trampoline(struct cfi_context *context, struct cfi_writer *out,
			   const struct trampoline *stub, uint64_t address)
{
	const struct fde_record *own = fde_index_at(context->eh_frame, address);
	const struct stub_rule *rule = stub->rules;

	if ((stub->starts_fde && (!own || own->fde.start != address)) ||
	    (!context->arch->has_unaligned_code && address & 1) ||
	    (context->arch->has_word_patterns && address % 4))
		return;
	/*
	 * A signal frame's own CFI is good enough only if it covers the byte
	 * before, which Linux 7's 32-bit vDSO leaves out.
	 */
	if (!context->arch->trusts_signal_cfi || !own ||
	    !own->cie.signal_frame || own->fde.start == address)
		for (size_t i = 0; i < ARRAY_SIZE(stub->rules); i++)
			if (stub->rules[i].kind)
				add_rule(context, out, address,
					 &stub->rules[i]);
	while (rule->kind == STUB_SIGNAL && rule[1].kind)
		rule++;
	if (rule->kind == STUB_SIGNAL)
		add_signal_tail(context, out, address + (uint8_t)rule->end,
				rule);
}

struct match {
	const struct trampoline *stub;
	uint64_t address;
};

typedef VEC(struct match) match_vec;

/* Finds the patterns that start in the first @own of @size bytes from @address. */
static void search(const struct trampoline *stub, uint64_t address,
		   const uint8_t *code, size_t size, size_t own, match_vec *out)
{
	for (; stub->hex; stub++) {
		const char *hex = stub->hex + 2 * (size_t)stub->rarest;
		int byte = (int)(pattern_digit(hex[0]) << 4 |
				 pattern_digit(hex[1]));
		const uint8_t *next = code + stub->rarest;
		const uint8_t *end = code + MIN(own + stub->rarest, size);

		while ((next = memchr(next, byte, (size_t)(end - next)))) {
			size_t at = (size_t)(next++ - code) - stub->rarest;

			if (pattern_matches(code + at, size - at, stub->hex))
				vec_push(out, { stub, address + at });
		}
	}
}

/* Where rules overlap, the pattern that is listed first wins. */
static int by_precedence(const void *a, const void *b)
{
	const struct match *one = a, *other = b;

	return COMPARE(one->stub, other->stub) ?:
		       COMPARE(one->address, other->address);
}

static void trampolines_cover(void *state, uint64_t start, uint64_t end,
			      struct cfi_writer *out)
{
	const size_t margins = 2 * (size_t)MARGIN;
	AUTO_FREE uint8_t *code =
		xmalloc((size_t)MIN(end - start, PIECE_BYTES) + margins);
	struct cfi_context *context = state;
	AUTO_VEC match_vec matches = { 0 };

	for (uint64_t left = end - start, step; left; left -= step) {
		uint64_t from = end - left;
		size_t size;

		step = MIN(left, PIECE_BYTES);
		size = (size_t)step + margins;
		if (!block_cache_read_around(&context->blocks, from, MARGIN,
					     code, size))
			return;
		arch_ops_order_for_patterns(context->elf, from - MARGIN, code,
					    size);
		search(context->arch->trampolines, from - MARGIN, code, size,
		       step == left ? size : (size_t)step, &matches);
	}
	vec_sort(&matches, by_precedence);
	vec_for_each(match, &matches)
		add_trampoline(context, out, match->stub, match->address);
}

const struct cfi_provider trampoline_provider = {
	.origin = RULE_STUB,
	.cover = trampolines_cover,
};
