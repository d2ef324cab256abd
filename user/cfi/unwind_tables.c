// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks each source of unwind data in turn for what the better ones left out. */
#include "cfi/cfi_provider.h"
#include "cfi/providers/from_machine_code.h"

/* Code for one chunk. Its rules take about an eighth as much. */
#define TABLE_CODE_BYTES (256u << 10)
#define BIG_OBJECT_BYTES (16u << 20)
#define MAX_SEGMENTS_PER_CHUNK 8
#define MAX_PADDING_BYTES 256

#define BLOCK_BYTES 1024
#define BLOCK_BITS 5

static const struct cfi_provider *const sources[] = {
	&trampoline_source, &eh_frame_source, &go_source, &debug_frame_source,
	&plt_source,	    &entry_source,    &v8_source, &vdso32_source,
	&derive_source,	    &exidx_source,
};

struct block {
	uint64_t number;
	uint8_t bytes[BLOCK_BYTES];
};

struct unwind_tables {
	struct elf_file *obj;
	const struct elf_file_info *info;
	struct unwind_tables_options opts;
	bool opened[ARRAY_SIZE(sources)];
	void *state[ARRAY_SIZE(sources)];
	struct block *blocks[1 << BLOCK_BITS];
};

struct error *unwind_tables_new(struct elf_file *obj,
				const struct unwind_tables_options *opts,
				struct unwind_tables **out)
{
	const struct elf_file_info *info = elf_file_info(obj);

	if (!ehprof_isa_info(info->isa))
		return error_new("%s is not for x86, ARM or arm64", info->path);
	*out = xcalloc(1, sizeof(**out));
	(*out)->obj = obj;
	(*out)->info = info;
	if (opts)
		(*out)->opts = *opts;
	return NULL;
}

static void free_blocks(struct unwind_tables *tables)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables->blocks); i++)
		free(TAKE(tables->blocks[i]));
}

void unwind_tables_trim(struct unwind_tables *tables)
{
	free_blocks(tables);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (tables->state[i] && sources[i]->trim)
			sources[i]->trim(tables->state[i]);
}

void unwind_tables_free(struct unwind_tables *tables)
{
	if (!tables)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (tables->state[i])
			sources[i]->close(tables->state[i]);
	free_blocks(tables);
	free(tables);
}

static const struct block *block_at(struct unwind_tables *tables,
				    uint64_t number)
{
	struct block **slot = &tables->blocks[(uint32_t)number * 0x9e3779b1u >>
					      (32 - BLOCK_BITS)];
	uint64_t offset = number * BLOCK_BYTES;

	if (*slot && (*slot)->number == number)
		return *slot;
	if (!*slot)
		*slot = xmalloc(sizeof(**slot));
	(*slot)->number = number;
	if (!elf_file_read(tables->obj, offset, (*slot)->bytes,
			   MIN(BLOCK_BYTES, tables->info->size - offset)))
		free(TAKE(*slot));
	return *slot;
}

bool tables_read(struct unwind_tables *tables, uint64_t file_offset, void *out,
		 size_t size)
{
	uint8_t *to = out;

	if (size > BLOCK_BYTES || file_offset > tables->info->size ||
	    size > tables->info->size - file_offset)
		return elf_file_read(tables->obj, file_offset, out, size);
	while (size) {
		const struct block *block =
			block_at(tables, file_offset / BLOCK_BYTES);
		size_t skip = file_offset % BLOCK_BYTES;
		size_t part = MIN(size, BLOCK_BYTES - skip);

		if (!block)
			return false;
		memcpy(to, block->bytes + skip, part);
		to += part;
		file_offset += part;
		size -= part;
	}
	return true;
}

bool tables_read_around(struct unwind_tables *tables, uint64_t address,
			size_t before, void *out, size_t size)
{
	const struct elf_segment *seg =
		elf_file_segment_at(tables->obj, address);
	size_t missing, present;
	uint64_t into;

	if (!seg)
		return false;
	into = address - seg->address;
	missing = before > into ? before - into : 0;
	into -= before - missing;
	present = MIN(size - missing, seg->file_size - into);
	memset(out, 0, missing);
	memset((uint8_t *)out + missing + present, 0, size - missing - present);
	return tables_read(tables, seg->file_offset + into,
			   (uint8_t *)out + missing, present);
}

static void *state_at(struct unwind_tables *tables, size_t i)
{
	if (sources[i]->origin == RULE_DERIVED && tables->opts.no_derive)
		return NULL;
	if (!tables->opened[i]) {
		tables->opened[i] = true;
		tables->state[i] = sources[i]->open(tables->obj, tables);
	}
	return tables->state[i];
}

static void *state_of(struct unwind_tables *tables,
		      const struct cfi_provider *source)
{
	size_t i = 0;

	while (sources[i] != source)
		i++;
	return state_at(tables, i);
}

static const struct frame_record *next_record(struct unwind_tables *tables,
					      const struct cfi_provider *source,
					      uint64_t address)
{
	void *state = state_of(tables, source);

	return state ? frames_next(state, address) : NULL;
}

const struct frame_record *tables_eh_frame_at(struct unwind_tables *tables,
					      uint64_t address)
{
	const struct frame_record *record =
		next_record(tables, &eh_frame_source, address);

	return record && record->fde.start <= address ? record : NULL;
}

bool unwind_tables_next_fde(struct unwind_tables *tables, uint64_t address,
			    uint64_t *start, uint64_t *end)
{
	const struct frame_record *first =
		next_record(tables, &eh_frame_source, address);
	const struct frame_record *other =
		next_record(tables, &debug_frame_source, address);

	if (!first || (other && other->fde.start < first->fde.start))
		first = other;
	if (first) {
		*start = first->fde.start;
		*end = first->fde.start + first->fde.size;
	}
	return first;
}

bool tables_next_exidx(struct unwind_tables *tables, uint64_t address,
		       uint64_t *start)
{
	void *state = state_of(tables, &exidx_source);

	return state && exidx_next(state, address, start);
}

static bool is_padding(struct unwind_tables *tables, uint64_t start,
		       uint64_t end)
{
	uint8_t code[MAX_PADDING_BYTES];
	size_t size = end - start, length = 1;

	if (end - start > sizeof(code) ||
	    !tables_read(tables, start, code, size))
		return false;
	for (size_t at = 0; at < size && length; at += length)
		length =
			padding_length(tables->info->isa, code + at, size - at);
	return length;
}

struct gap {
	uint64_t start, end; /* file offsets */
};

typedef VEC(struct gap) gap_vec;

/* Adds what no piece covers in @gap. A gap's edge may cut an instruction. */
static void find_gaps(struct unwind_tables *tables, const struct rows *rows,
		      size_t *next_piece, struct gap gap, gap_vec *out)
{
	uint64_t start = gap.start;

	for (; *next_piece < rows->pieces.count; ++*next_piece) {
		const struct piece *piece = &rows->pieces.items[*next_piece];

		if (piece->start >= gap.end)
			break;
		if (piece->start > start &&
		    (start == gap.start ||
		     !is_padding(tables, start, piece->start)))
			vec_push(out, (struct gap){ start, piece->start });
		start = MAX(start, piece->end);
	}
	if (start < gap.end)
		vec_push(out, (struct gap){ start, gap.end });
}

static void cover_segment(struct unwind_tables *tables, struct rows *rows,
			  struct gap whole)
{
	gap_vec gaps = { 0 };

	vec_push(&gaps, whole);
	for (size_t i = 0; i < ARRAY_SIZE(sources) && gaps.count; i++) {
		void *state = state_at(tables, i);
		size_t next_piece = 0;
		gap_vec left = { 0 };

		if (!state)
			continue;
		rows->origin = sources[i]->origin;
		vec_for_each(gap, &gaps) {
			rows->low = gap->start - rows->to_offset;
			rows->high = gap->end - rows->to_offset;
			sources[i]->cover(state, rows->low, rows->high, rows);
			find_gaps(tables, rows, &next_piece, *gap, &left);
		}
		vec_free(&gaps);
		gaps = left;
	}
	vec_free(&gaps);
}

/* Linux 3.10 links its x86-64 vDSO 9 MiB below the top of the address space. */
static bool is_old_vdso(const struct elf_segment *seg)
{
	return seg->address == 0xffffffffff700000 && seg->file_size < 65536;
}

static void cover(struct unwind_tables *tables, struct rows *rows, uint64_t end)
{
	const struct elf_file_info *info = tables->info;
	unsigned int count = 0;

	rows->isa = info->isa;
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *seg = &info->segments[i];
		struct gap gap = { MAX(rows->start, seg->file_offset),
				   MIN(MIN(end, info->size),
				       seg->file_offset + seg->file_size) };

		/* Sources can add to an address below 2^62 and never wrap. */
		if (seg->type != PT_LOAD || !(seg->flags & PF_X) ||
		    gap.start >= gap.end ||
		    ((seg->address | seg->file_size) >> 62 &&
		     !is_old_vdso(seg)))
			continue;
		if (++count > MAX_SEGMENTS_PER_CHUNK)
			break;
		rows->to_offset = seg->file_offset - seg->address;
		cover_segment(tables, rows, gap);
	}
}

struct error *unwind_tables_build(struct unwind_tables *tables,
				  uint64_t file_offset,
				  struct unwind_table **out)
{
	const struct elf_file_info *info = tables->info;
	CLEANUP(rows_free) struct rows rows = { 0 };
	uint64_t size = TABLE_CODE_BYTES, end;

	if (!elf_file_is_attached(tables->obj))
		return error_new("%s is no longer open", info->path);
	/* A big object's hot code is sparse. */
	if (info->size > BIG_OBJECT_BYTES)
		size /= 2;
	rows.start = file_offset & ~(size - 1);
	end = rows.start + size ? rows.start + size : UINT64_MAX;
	derive_narrow(state_of(tables, &derive_source), file_offset,
		      &rows.start, &end);
	cover(tables, &rows, end);
	*out = rows_to_table(&rows, end);
	return NULL;
}

static void count_range(struct unwind_tables *tables, struct gap range,
			uint64_t bytes[NR_RULE_ORIGINS])
{
	CLEANUP(rows_free) struct rows rows = { .start = range.start };
	AUTO_VEC gap_vec gaps = { 0 };
	size_t next_piece = 0;

	cover(tables, &rows, range.end);
	vec_for_each(piece, &rows.pieces)
		bytes[piece->origin] += piece->end - piece->start;
	find_gaps(tables, &rows, &next_piece, range, &gaps);
	vec_for_each(gap, &gaps)
		if (!is_padding(tables, gap->start, gap->end))
			bytes[RULE_NONE] += gap->end - gap->start;
}

void unwind_tables_coverage(struct unwind_tables *tables,
			    uint64_t bytes[NR_RULE_ORIGINS])
{
	struct code *code = code_new(tables->obj, 0);
	uint32_t start, end = 0;
	uint64_t offset, size;

	memset(bytes, 0, NR_RULE_ORIGINS * sizeof(*bytes));
	for (uint32_t at = 0; code_next_run(code, at, &start, &end);
	     at += size) {
		at = MAX(at, start);
		size = MIN(end - at, TABLE_CODE_BYTES);
		if (elf_file_offset_of(tables->obj, at, &offset) &&
		    offset < tables->info->size)
			count_range(tables,
				    (struct gap){ offset, offset + size },
				    bytes);
	}
	code_free(code);
}

static void find_function(struct unwind_tables *tables, uint64_t address,
			  struct address_info *facts)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		uint64_t start;

		/* A stub is no part of the function that lies before it. */
		if (!sources[i]->function_at ||
		    (facts->origin == RULE_STUB &&
		     sources[i]->origin == RULE_DERIVED) ||
		    !state_at(tables, i) ||
		    !sources[i]->function_at(tables->state[i], address, &start))
			continue;
		facts->has_function = elf_file_offset_of(
			tables->obj, start, &facts->function_offset);
		return;
	}
}

/* Whether a return can lead to the one rule in @rows with no call made. */
static bool needs_no_call(const struct rows *rows, struct address_info *facts)
{
	AUTO_FREE struct unwind_table *chunk =
		rows_to_table(rows, rows->start + 1);
	struct ehprof_cfi cfi;
	s32 budget = TABLE_MAX_BYTES;

	cfi.table = (struct ehprof_table){ .index = chunk->index,
					   .bytes = chunk->bytes,
					   .nr_entries = chunk->nr_entries,
					   .size = chunk->size };
	if (ehprof_cfi_interpret(&cfi, ehprof_isa_info(rows->isa), 0, &budget))
		return false;
	facts->signal_frame = cfi.signal_frame;
	/* Go's runtime makes up return addresses. */
	return cfi.signal_frame || facts->origin == RULE_GO ||
	       cfi.row.how[cfi.ra_column] == EHPROF_UNDEFINED;
}

void unwind_tables_address_info(struct unwind_tables *tables,
				uint64_t file_offset,
				struct address_info *facts)
{
	CLEANUP(rows_free) struct rows rows = { .start = file_offset };
	uint64_t address, code;

	*facts = (struct address_info){ .origin = RULE_NONE };
	if (!elf_file_is_attached(tables->obj) ||
	    !elf_file_address_of(tables->obj, file_offset, &address))
		return;
	cover(tables, &rows, file_offset + 1);
	if (rows.pieces.count)
		facts->origin = rows.pieces.items[0].origin;
	find_function(tables, address, facts);
	facts->not_a_call =
		!needs_no_call(&rows, facts) &&
		tables_read_around(tables, address, sizeof(code) - 1, &code,
				   sizeof(code)) &&
		!ehprof_isa_info(tables->info->isa)->ends_in_call(code);
}
