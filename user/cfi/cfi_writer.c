// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the rules of every source as .eh_frame records with one index. */
#include "cfi/cfi_provider.h"

/* A lookup runs its FDE from the top, so long tables are cut into several. */
#define MAX_ROWS_PER_FDE 32
/* More than the fixed parts of a CIE, an FDE and their index entry. */
#define HEADER_BYTES 128

unsigned int rows_ra_column(enum ehprof_isa isa)
{
	const struct ehprof_isa_info *abi = ehprof_isa_info(isa);

	return abi->link == EHPROF_NO_COLUMN ? abi->pc : abi->link;
}

static void add_byte(struct buf *out, unsigned int byte)
{
	buf_add_char(out, (char)byte);
}

static void add_number(struct buf *out, uint64_t value, size_t size)
{
	buf_add(out, &value, size);
}

/* Signed, but a number that is not negative also reads as unsigned. */
static void add_leb(struct buf *out, int64_t value)
{
	for (; value < -64 || value > 63; value >>= 7)
		add_byte(out, (value & 0x7f) | 0x80);
	add_byte(out, value & 0x7f);
}

static void add_cursor(struct buf *out, const struct ehprof_cursor *cur)
{
	buf_add(out, cur->pos, cursor_left(cur));
}

/* Returns where the CIE with this body is, and writes it if it is new. */
static uint32_t add_cie(struct rows *rows, const void *body, size_t size)
{
	uint64_t hash = hash_bytes(body, size, 0);
	size_t known = map_get_number(&rows->cies, hash);
	size_t at = rows->bytes.size;

	if (known &&
	    load_u32((uint8_t *)rows->bytes.data + known - 1) == size + 4 &&
	    !memcmp(rows->bytes.data + known - 1 + 8, body, size))
		return (uint32_t)known - 1;
	map_put_number(&rows->cies, hash, at + 1);
	add_number(&rows->bytes, size + 4, 4);
	add_number(&rows->bytes, 0, 4);
	buf_add(&rows->bytes, body, size);
	return (uint32_t)at;
}

static uint32_t begin_fde(struct rows *rows, uint32_t cie, size_t body_size)
{
	size_t at = rows->bytes.size;

	add_number(&rows->bytes, body_size + 4, 4);
	add_number(&rows->bytes, at + 4 - cie, 4);
	return (uint32_t)at;
}

static uint32_t copy_record(struct rows *rows,
			    const struct frame_record *record)
{
	uint32_t cie = add_cie(rows, record->cie_body.pos,
			       cursor_left(&record->cie_body));
	uint32_t at = begin_fde(rows, cie, cursor_left(&record->fde_body));

	add_cursor(&rows->bytes, &record->fde_body);
	return at;
}

static uint32_t write_cie(struct rows *rows, const struct ehprof_cie *cie,
			  uint8_t encoding)
{
	struct buf *out = &rows->cie;

	buf_truncate(out, 0);
	buf_add_text(out, "\1zR");
	if (cie->signal_frame)
		add_byte(out, 'S');
	if (cie->call_sites_only)
		add_byte(out, EHPROF_AUGMENT_CALL_SITES);
	add_byte(out, 0);
	add_leb(out, (int64_t)cie->code_align);
	add_leb(out, (int64_t)cie->data_align);
	add_byte(out, cie->ra_column);
	add_byte(out, 1);
	add_byte(out, encoding);
	add_cursor(out, &cie->program);
	return add_cie(rows, out->data, out->size);
}

/* Writes a record for the code from @start on, which may be a tail. */
static uint32_t write_record(struct rows *rows,
			     const struct frame_record *record, uint64_t start)
{
	const struct ehprof_fde *fde = &record->fde;
	bool wide = record->cie.encoding == ENCODE_WORD &&
		    record->cie.word == 8;
	size_t width = wide ? 8 : 4;
	size_t prefix = start == fde->start ? 0 : 1 + width;
	uint32_t cie =
		write_cie(rows, &record->cie, wide ? ENCODE_U64 : ENCODE_U32);
	uint32_t at = begin_fde(
		rows, cie, 2 * width + 1 + prefix + cursor_left(&fde->program));

	add_number(&rows->bytes, start, width);
	add_number(&rows->bytes, fde->start + fde->size - start, width);
	add_byte(&rows->bytes, 0);
	if (prefix) {
		add_byte(&rows->bytes, CFA_SET_LOC);
		add_number(&rows->bytes, fde->start, width);
	}
	add_cursor(&rows->bytes, &fde->program);
	return at;
}

bool rows_has_room(const struct rows *rows, size_t size)
{
	return size + HEADER_BYTES + rows->bytes.size +
		       rows->pieces.count * sizeof(struct ehprof_index_entry) <=
	       TABLE_MAX_BYTES;
}

static void insert_piece(struct rows *rows, size_t at,
			 const struct frame_record *record, uint64_t start,
			 uint64_t end)
{
	struct piece piece = { start, end, start, 0, rows->origin };
	uint64_t address = start - rows->to_offset;

	if (record->fde_body.pos &&
	    (address == record->fde.start || start == rows->start)) {
		piece.fde = copy_record(rows, record);
		piece.fde_start = record->fde.start + rows->to_offset;
	} else {
		piece.fde = write_record(rows, record, address);
	}
	vec_push(&rows->pieces, piece);
	memmove(&rows->pieces.items[at + 1], &rows->pieces.items[at],
		(rows->pieces.count - 1 - at) * sizeof(piece));
	rows->pieces.items[at] = piece;
}

static size_t first_piece_ending_above(const struct rows *rows, uint64_t offset)
{
	size_t low = 0, high = rows->pieces.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (rows->pieces.items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void rows_add_record(struct rows *rows, const struct frame_record *record)
{
	uint64_t start = MAX(record->fde.start, rows->low);
	uint64_t end = MIN(record->fde.start + record->fde.size, rows->high);
	size_t size = cursor_left(&record->cie_body) +
		      MAX(cursor_left(&record->fde_body),
			  cursor_left(&record->fde.program));

	if (start >= end || record->fde.size > INT32_MAX)
		return;
	start += rows->to_offset;
	end += rows->to_offset;
	for (size_t at = first_piece_ending_above(rows, start);
	     start < end && rows_has_room(rows, size); at++) {
		uint64_t free_end = end;

		if (at < rows->pieces.count)
			free_end = MIN(end, rows->pieces.items[at].start);
		if (start < free_end)
			insert_piece(rows, at, record, start, free_end);
		start = rows->pieces.items[at].end;
	}
}

void rows_add_program(struct rows *rows, uint64_t start, uint64_t end,
		      const uint8_t *program, size_t size, unsigned int flags)
{
	struct frame_record record = {
		.cie = { .code_align = 1,
			 .data_align = 1,
			 .ra_column = (uint8_t)rows_ra_column(rows->isa),
			 .encoding = ENCODE_U32,
			 .signal_frame = flags & ROWS_SIGNAL_FRAME,
			 .call_sites_only = flags & ROWS_CALL_SITES_ONLY },
		.fde = { .start = start, .size = end - start },
	};

	cursor_init(&record.fde.program, program, size);
	rows_add_record(rows, &record);
}

/* Register @column's rule in @row: an instruction, and its operand or 0. */
static uint8_t rule_in(const struct rows *rows, const struct row *row,
		       unsigned int column, int32_t *operand)
{
	bool is_ra = column == rows_ra_column(rows->isa);

	*operand = 0;
	if (row->kind == ROW_OUTERMOST)
		return is_ra ? CFA_UNDEFINED : CFA_SAME_VALUE;
	if (is_ra && row->ra_in_reg) {
		*operand = row->ra_reg;
		return CFA_REGISTER;
	}
	if (row->saved >> column & 1) {
		*operand = row->offset[column];
		return CFA_OFFSET_EXTENDED_SF;
	}
	if (!(row->lost >> column & 1))
		return CFA_SAME_VALUE;
	/* An undefined return address would claim that the stack is whole. */
	*operand = is_ra ? EHPROF_NO_COLUMN : 0;
	return is_ra ? CFA_REGISTER : CFA_UNDEFINED;
}

static void write_advance(struct buf *out, uint64_t delta)
{
	if (delta > 0xff) {
		add_byte(out, CFA_ADVANCE_LOC4);
		add_number(out, delta, 4);
	} else if (delta > 0x3f) {
		add_byte(out, CFA_ADVANCE_LOC1);
		add_byte(out, (uint8_t)delta);
	} else if (delta) {
		add_byte(out, CFA_ADVANCE_LOC | (uint8_t)delta);
	}
}

static void write_changes(struct rows *rows, const struct row *before,
			  const struct row *row)
{
	uint32_t columns = before->saved | before->lost | row->saved |
			   row->lost | 1u << rows_ra_column(rows->isa);
	struct buf *out = &rows->program;

	write_advance(out, row->address - before->address);
	if (row->cfa_reg != before->cfa_reg) {
		add_byte(out, CFA_DEF_CFA_SF);
		add_leb(out, row->cfa_reg);
		add_leb(out, row->cfa_offset);
	} else if (row->cfa_offset != before->cfa_offset) {
		add_byte(out, CFA_DEF_CFA_OFFSET_SF);
		add_leb(out, row->cfa_offset);
	}
	for (; columns; columns &= columns - 1) {
		unsigned int column = ehprof_lowest_bit(columns);
		int32_t operand, old_operand;
		uint8_t op = rule_in(rows, row, column, &operand);

		if (op == rule_in(rows, before, column, &old_operand) &&
		    operand == old_operand)
			continue;
		if (op == CFA_SAME_VALUE) {
			add_byte(out, CFA_RESTORE | column);
			continue;
		}
		add_byte(out, op);
		add_leb(out, column);
		if (op != CFA_UNDEFINED)
			add_leb(out, operand);
	}
}

static void add_known_rows(struct rows *rows, const struct row *row,
			   size_t count, uint64_t end, unsigned int flags)
{
	const struct row blank = { .address = row->address,
				   .kind = ROW_FRAME,
				   .cfa_reg = EHPROF_NO_COLUMN };

	if (end <= rows->low || row->address >= rows->high)
		return;
	buf_truncate(&rows->program, 0);
	for (size_t i = 0; i < count; i++)
		write_changes(rows, i ? &row[i - 1] : &blank, &row[i]);
	rows_add_program(rows, row->address, end,
			 (const uint8_t *)buf_text(&rows->program),
			 rows->program.size, flags);
}

void rows_add(struct rows *rows, const struct row *row, size_t count,
	      uint64_t end, unsigned int flags)
{
	for (size_t first = 0, past; first < count; first = past) {
		past = first + 1;
		if (row[first].kind == ROW_UNKNOWN)
			continue;
		while (past < count && past - first < MAX_ROWS_PER_FDE &&
		       row[past].kind != ROW_UNKNOWN)
			past++;
		add_known_rows(rows, row + first, past - first,
			       past < count ? row[past].address : end, flags);
	}
}

struct unwind_table *rows_to_table(const struct rows *rows, uint64_t end)
{
	size_t count = rows->pieces.count;
	struct ehprof_index_entry *index;
	struct unwind_table *chunk = xmalloc(
		sizeof(*chunk) + count * sizeof(*index) + rows->bytes.size);

	index = (struct ehprof_index_entry *)(chunk + 1);
	for (size_t i = 0; i < count; i++) {
		const struct piece *piece = &rows->pieces.items[i];

		index[i].start = (int32_t)(piece->fde_start - rows->start);
		index[i].fde = piece->fde;
	}
	*chunk = (struct unwind_table){ .start = rows->start,
					.end = end,
					.index = index,
					.bytes = (const uint8_t *)(index +
								   count),
					.nr_entries = (uint32_t)count,
					.size = (uint32_t)rows->bytes.size };
	memcpy(index + count, buf_text(&rows->bytes), rows->bytes.size);
	return chunk;
}

void rows_free(struct rows *rows)
{
	vec_free(&rows->pieces);
	buf_free(&rows->bytes);
	map_free(&rows->cies);
	buf_free(&rows->cie);
	buf_free(&rows->program);
}
