// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * 32-bit ARM's exception tables (EHABI, sections 6, 7 and 10). An entry undoes
 * a whole prologue, so it holds at calls and not at every instruction.
 */
#include "cfi/cfi_provider.h"

#define CANNOT_UNWIND 1
#define COMPACT_MODEL 0x80000000u
#define MAX_EXTRA_WORDS 8
#define MAX_FRAME_BYTES (1 << 28)

enum {
	SP = 13,
	LR = 14
};

static bool read_word(struct exidx_index *exidx, uint64_t address,
		      uint32_t *word)
{
	return block_cache_read_around(exidx->blocks, address, 0, word,
				       sizeof(*word));
}

/* Gathers an entry's instructions, and returns how many bytes they take. */
static size_t read_instructions(struct exidx_index *exidx, uint64_t place,
				uint32_t word, uint8_t *out)
{
	bool is_inline = word & COMPACT_MODEL;
	unsigned int first = 3, extra = 0;
	size_t size = 0;

	if (!is_inline) {
		place = exidx_follow_prel31(place, word);
		if (word == CANNOT_UNWIND || !read_word(exidx, place, &word))
			return 0;
	}
	if (!(word & COMPACT_MODEL)) {
		/* A personality routine; GCC's and LLVM's share one layout. */
		place += 4;
		if (!read_word(exidx, place, &word))
			return 0;
		extra = word >> 24;
	} else if (word >> 24 != 0x80) {
		first = 2;
		extra = word >> 16 & 0xff;
		if (word >> 24 > 0x82 || (is_inline && extra))
			return 0;
	}
	if (extra > MAX_EXTRA_WORDS)
		return 0;
	for (;; first = 4) {
		while (first--)
			out[size++] = (uint8_t)(word >> 8 * first);
		place += 4;
		if (!extra--)
			return size;
		if (!read_word(exidx, place, &word))
			return 0;
	}
}

/* While decoding, the row's CFA is the virtual stack pointer. */
static bool pop(struct row *row, uint32_t registers)
{
	if (!registers || registers & 1u << SP)
		return false;
	row->saved |= registers;
	for (; registers; registers &= registers - 1) {
		row->offset[ehprof_lowest_bit(registers)] = row->cfa_offset;
		row->cfa_offset += 4;
	}
	return true;
}

static bool skip(struct row *row, int64_t bytes)
{
	bytes += row->cfa_offset;
	row->cfa_offset = (int32_t)bytes;
	return bytes > -MAX_FRAME_BYTES && bytes < MAX_FRAME_BYTES;
}

/* The instructions from 0xb1 on: rare pops, and coprocessor registers. */
static bool decode_rare(struct ehprof_cursor *cur, uint8_t op, struct row *row)
{
	uint64_t operand;

	switch (op) {
	case 0xb1:
		operand = cursor_u8(cur);
		return operand < 16 && pop(row, (uint32_t)operand);
	case 0xb2:
		operand = cursor_uleb(cur);
		return operand < MAX_FRAME_BYTES &&
		       skip(row, 0x204 + 4 * (int64_t)operand);
	case 0xb3:
		return skip(row, 8 * (cursor_u8(cur) & 15) + 12);
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return skip(row, 8 * (cursor_u8(cur) & 15) + 8);
	case 0xc7:
		return skip(row, 4LL * __builtin_popcount(cursor_u8(cur) & 15));
	default:
		if (op < 0xb8 || op >= 0xd8 || (op & 0xf8) == 0xc8)
			return false;
		return skip(row, 8 * (op & 7) + (op < 0xc0 ? 12 : 8));
	}
}

static bool decode_one(struct ehprof_cursor *cur, uint8_t op, struct row *row)
{
	if (op < 0x80)
		return skip(row, (op & 0x40 ? -4LL : 4LL) * ((op & 0x3f) + 1));
	if (op < 0x90)
		return pop(row, (op & 15u) << 12 | (uint32_t)cursor_u8(cur)
							   << 4);
	if (op < 0xa0) {
		row->cfa_reg = op & 15;
		row->cfa_offset = 0;
		return !row->saved && row->cfa_reg != SP && row->cfa_reg != 15;
	}
	if (op < 0xb0)
		return pop(row, ((2u << (op & 7)) - 1) << 4 |
					(op & 8 ? 1u << LR : 0));
	return decode_rare(cur, op, row);
}

static bool decode(const uint8_t *bytes, size_t size, struct row *row)
{
	struct ehprof_cursor cur;

	cursor_init(&cur, bytes, size);
	while (cursor_left(&cur)) {
		uint8_t op = cursor_u8(&cur);

		if (op == 0xb0)
			break;
		if (!decode_one(&cur, op, row))
			return false;
	}
	for (uint32_t left = row->saved; left; left &= left - 1)
		row->offset[ehprof_lowest_bit(left)] -= row->cfa_offset;
	return size && !cur.failed;
}

static void exidx_cover(void *state, uint64_t start, uint64_t end,
			struct cfi_writer *out)
{
	struct exidx_index *exidx = state;
	size_t index = exidx_index_search(exidx, start + 1);
	/* A table that is out of order must not be read to its end. */
	uint64_t allowance = end - start + 1;

	for (index -= index > 0; allowance; index++, allowance--) {
		struct exidx_entry entry = exidx_index_entry(exidx, index);
		struct row row = { .address = entry.start,
				   .kind = ROW_FRAME,
				   .cfa_reg = SP };
		uint8_t bytes[4 * MAX_EXTRA_WORDS + 3];
		size_t size;

		if (entry.start >= end)
			break;
		size = read_instructions(exidx, entry.data_address, entry.data,
					 bytes);
		if (decode(bytes, size, &row))
			cfi_writer_add(
				out, &row, 1,
				MIN(end,
				    exidx_index_entry(exidx, index + 1).start),
				ROWS_CALL_SITES_ONLY);
	}
}

static void *exidx_open(struct cfi_context *context)
{
	return context->exidx.count ? &context->exidx : NULL;
}

const struct cfi_provider exidx_provider = {
	.origin = RULE_EXIDX,
	.open = exidx_open,
	.cover = exidx_cover,
};
