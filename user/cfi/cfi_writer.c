// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the rules of every provider as .eh_frame records with one index. */
#include "cfi/cfi_writer.h"

#include "elf/byte_order.h"

/* A lookup runs its FDE from the top, so long functions get several. */
#define MAX_ROWS_PER_FDE 32
/* More than the fixed parts of a CIE, an FDE and their index entry. */
#define HEADER_BYTES 128
#define RISCV_T0 5

unsigned int cfi_ra_column(enum ehprof_isa isa)
{
	const struct ehprof_isa_info *info = ehprof_isa_info(isa);

	return info->link == EHPROF_NO_COLUMN ? info->pc : info->link;
}

static void add_byte(struct buf *out, unsigned int byte)
{
	buf_add_char(out, (char)byte);
}

static void add_number(const struct cfi_writer *writer, struct buf *out,
		       uint64_t value, size_t size)
{
	store_number(buf_reserve(out, size), value, size,
		     writer->is_big_endian);
	buf_commit(out, size);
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
static uint32_t add_cie(struct cfi_writer *writer, const void *body,
			size_t size)
{
	uint64_t hash = hash_bytes(body, size, 0);
	size_t known = map_get_number(&writer->cies, hash);
	size_t at = writer->bytes.size;

	if (known &&
	    load_number(writer->bytes.data + known - 1, 4,
			writer->is_big_endian) == size + 4 &&
	    !memcmp(writer->bytes.data + known - 1 + 8, body, size))
		return (uint32_t)known - 1;
	map_put_number(&writer->cies, hash, at + 1);
	add_number(writer, &writer->bytes, size + 4, 4);
	add_number(writer, &writer->bytes, 0, 4);
	buf_add(&writer->bytes, body, size);
	return (uint32_t)at;
}

static uint32_t begin_fde(struct cfi_writer *writer, uint32_t cie,
			  size_t body_size)
{
	size_t at = writer->bytes.size;

	add_number(writer, &writer->bytes, body_size + 4, 4);
	add_number(writer, &writer->bytes, at + 4 - cie, 4);
	return (uint32_t)at;
}

static uint32_t write_cie(struct cfi_writer *writer,
			  const struct ehprof_cie *cie)
{
	struct buf *out = &writer->cie;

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
	add_byte(out, ENCODE_U32);
	add_cursor(out, &cie->program);
	return add_cie(writer, out->data, out->size);
}

/*
 * Writes a record for the code from @start on. If that is a function's tail, the
 * FDE's augmentation data says how much of the function comes before it.
 */
static uint32_t write_record(struct cfi_writer *writer,
			     const struct fde_record *record, uint64_t start)
{
	const struct ehprof_fde *fde = &record->fde;
	uint64_t skipped = start - fde->start;
	unsigned int data_size = skipped ? 4 : 0;
	uint32_t at = begin_fde(writer, write_cie(writer, &record->cie),
				9 + data_size + cursor_left(&fde->program));

	add_number(writer, &writer->bytes, start, 4);
	add_number(writer, &writer->bytes, fde->size - skipped, 4);
	add_byte(&writer->bytes, data_size);
	if (skipped)
		add_number(writer, &writer->bytes, skipped, 4);
	add_cursor(&writer->bytes, &fde->program);
	return at;
}

bool cfi_writer_has_room(const struct cfi_writer *writer, size_t size)
{
	return size + HEADER_BYTES + writer->bytes.size +
		       writer->ranges.count *
			       sizeof(struct ehprof_index_entry) <=
	       TABLE_MAX_BYTES;
}

static void insert_range(struct cfi_writer *writer, size_t at,
			 const struct fde_record *record, uint64_t start,
			 uint64_t end)
{
	struct fde_range range = { start, end,
				   write_record(writer, record,
						start - writer->to_offset),
				   writer->origin };

	vec_push(&writer->ranges, range);
	memmove(&writer->ranges.items[at + 1], &writer->ranges.items[at],
		(writer->ranges.count - 1 - at) * sizeof(range));
	writer->ranges.items[at] = range;
}

void cfi_writer_add_record(struct cfi_writer *writer,
			   const struct fde_record *record)
{
	uint64_t start = MAX(record->fde.start, writer->low);
	uint64_t end = MIN(record->fde.start + record->fde.size, writer->high);
	size_t size = cursor_left(&record->cie.program) +
		      cursor_left(&record->fde.program);

	if (start >= end || record->fde.size > INT32_MAX)
		return;
	start += writer->to_offset;
	end += writer->to_offset;
	for (size_t at = vec_count_while(range, &writer->ranges,
					 range->end <= start);
	     start < end && cfi_writer_has_room(writer, size); at++) {
		uint64_t free_end = end;

		if (at < writer->ranges.count)
			free_end = MIN(end, writer->ranges.items[at].start);
		if (start < free_end)
			insert_range(writer, at, record, start, free_end);
		start = writer->ranges.items[at].end;
	}
}

void cfi_writer_add_program(struct cfi_writer *writer, uint64_t start,
			    uint64_t end, const uint8_t *program, size_t size,
			    unsigned int flags)
{
	struct fde_record record = {
		.cie = { .code_align = 1,
			 .data_align = 1,
			 .ra_column =
				 flags & ROWS_MILLICODE ?
					 RISCV_T0 :
					 (uint8_t)cfi_ra_column(writer->isa),
			 .signal_frame = flags & ROWS_SIGNAL_FRAME,
			 .call_sites_only = flags & ROWS_CALL_SITES_ONLY },
		.fde = { .start = start, .size = end - start },
	};

	cursor_init(&record.fde.program, program, size);
	cfi_writer_add_record(writer, &record);
}

/* Register @column's rule in @row: an instruction, and its operand or 0. */
static uint8_t rule_in(const struct cfi_writer *writer, const struct row *row,
		       unsigned int column, int32_t *operand)
{
	bool is_ra = column == cfi_ra_column(writer->isa);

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
	/* An undefined return address would claim that the stack is complete. */
	*operand = is_ra ? EHPROF_NO_COLUMN : 0;
	return is_ra ? CFA_REGISTER : CFA_UNDEFINED;
}

static void write_advance(struct cfi_writer *writer, uint64_t delta)
{
	struct buf *out = &writer->program;

	if (delta > 0xff) {
		add_byte(out, CFA_ADVANCE_LOC4);
		add_number(writer, out, delta, 4);
	} else if (delta > 0x3f) {
		add_byte(out, CFA_ADVANCE_LOC1);
		add_byte(out, (uint8_t)delta);
	} else if (delta) {
		add_byte(out, CFA_ADVANCE_LOC | (uint8_t)delta);
	}
}

static void write_changes(struct cfi_writer *writer, const struct row *before,
			  const struct row *row)
{
	uint32_t columns = before->saved | before->lost | row->saved |
			   row->lost | 1u << cfi_ra_column(writer->isa);
	struct buf *out = &writer->program;

	write_advance(writer, row->address - before->address);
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
		uint8_t op = rule_in(writer, row, column, &operand);

		if (op == rule_in(writer, before, column, &old_operand) &&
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

static void add_known_rows(struct cfi_writer *writer, const struct row *row,
			   size_t count, uint64_t end, unsigned int flags)
{
	const struct row blank = { .address = row->address,
				   .kind = ROW_FRAME,
				   .cfa_reg = EHPROF_NO_COLUMN };

	if (end <= writer->low || row->address >= writer->high)
		return;
	buf_truncate(&writer->program, 0);
	for (size_t i = 0; i < count; i++)
		write_changes(writer, i ? &row[i - 1] : &blank, &row[i]);
	cfi_writer_add_program(writer, row->address, end,
			       (const uint8_t *)buf_text(&writer->program),
			       writer->program.size, flags);
}

void cfi_writer_add(struct cfi_writer *writer, const struct row *row,
		    size_t count, uint64_t end, unsigned int flags)
{
	for (size_t first = 0, past; first < count; first = past) {
		past = first + 1;
		if (row[first].kind == ROW_UNKNOWN)
			continue;
		while (past < count && past - first < MAX_ROWS_PER_FDE &&
		       row[past].kind != ROW_UNKNOWN)
			past++;
		add_known_rows(writer, row + first, past - first,
			       past < count ? row[past].address : end, flags);
	}
}

struct unwind_table *cfi_writer_finish(const struct cfi_writer *writer,
				       uint64_t end)
{
	size_t count = writer->ranges.count;
	struct ehprof_index_entry *index;
	struct unwind_table *table = xmalloc(
		sizeof(*table) + count * sizeof(*index) + writer->bytes.size);

	index = (struct ehprof_index_entry *)(table + 1);
	for (size_t i = 0; i < count; i++) {
		const struct fde_range *range = &writer->ranges.items[i];

		index[i].start = (int32_t)(range->start - writer->start);
		index[i].fde = range->fde;
	}
	*table = (struct unwind_table){ .start = writer->start,
					.end = end,
					.index = index,
					.bytes = (const uint8_t *)(index +
								   count),
					.nr_entries = (uint32_t)count,
					.size = (uint32_t)writer->bytes.size };
	table->swapped = writer->is_big_endian != HOST_IS_BIG_ENDIAN;
	memcpy(index + count, buf_text(&writer->bytes), writer->bytes.size);
	return table;
}

bool cfi_writer_interpret(const struct cfi_writer *writer,
			  struct ehprof_cfi *cfi)
{
	AUTO_FREE struct unwind_table *table =
		cfi_writer_finish(writer, writer->start + 1);
	s32 budget = TABLE_MAX_BYTES;

	cfi->table = (struct ehprof_table){ .index = table->index,
					    .bytes = table->bytes,
					    .nr_entries = table->nr_entries,
					    .size = table->size,
					    .swapped = table->swapped };
	return !ehprof_cfi_interpret(cfi, ehprof_isa_info(writer->isa), 0,
				     &budget);
}

void cfi_writer_free(struct cfi_writer *writer)
{
	vec_free(&writer->ranges);
	buf_free(&writer->bytes);
	map_free(&writer->cies);
	buf_free(&writer->cie);
	buf_free(&writer->program);
}
