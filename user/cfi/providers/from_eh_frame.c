// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The compiler's call frame information, from .eh_frame or .debug_frame. Where
 * the linker made a search table, only the records asked for are ever read.
 */
#include "elf/compressed.h"
#include "util/free_memory.h"
#include "cfi/cfi_provider.h"

#define MAX_RECORD_BYTES (TABLE_MAX_BYTES / 4)
#define MAX_CIE_BYTES 1024
#define MAX_LISTED (1u << 20)
#define MAX_EXPANDED_BYTES (64u << 20)
#define MAX_SEARCHED_BYTES (256u << 20)
#define SEARCH_BYTES (64u << 10)
/* How many useless entries a lookup steps over. */
#define MAX_SKIPPED 32
/* How many entries a search tries first, from the last one found. */
#define NEARBY 4
/* Enough of an FDE to tell which code it covers. */
#define HEAD_BYTES 64
#define NOWHERE UINT64_MAX

struct listed {
	uint64_t start, offset;
};

struct header {
	uint64_t body, end; /* offsets in the section */
	uint64_t cie; /* NOWHERE if the record is one */
};

struct frames {
	struct elf_file *obj;
	struct unwind_tables *tables;
	uint8_t word;
	bool is_debug;

	/* The section. */
	uint64_t address, file_offset, size;
	const struct elf_section *compressed;
	uint8_t *expanded;

	/* Its FDEs in order: from .eh_frame_hdr, or listed by a scan. */
	bool has_table, scanned;
	uint64_t table_base, table_offset;
	size_t count, last_found;
	VEC(struct listed) list;

	/* The record last read. */
	struct header header;
	struct frame_record record;
	struct buf cie, fde;
	uint64_t cie_offset;
};

static bool read_section(struct frames *frames, uint64_t offset, void *out,
			 size_t size)
{
	if (offset > frames->size || size > frames->size - offset)
		return false;
	if (!frames->expanded)
		return tables_read(frames->tables, frames->file_offset + offset,
				   out, size);
	memcpy(out, frames->expanded + offset, size);
	return true;
}

static bool read_header(struct frames *frames, uint64_t offset,
			struct header *header)
{
	uint64_t length = 0, id = 0;
	size_t id_size = 4;

	if (!read_section(frames, offset, &length, 4))
		return false;
	offset += 4;
	if (length == UINT32_MAX) {
		if (!read_section(frames, offset, &length, 8))
			return false;
		offset += 8;
		id_size = frames->is_debug ? 8 : 4;
	}
	if (length < id_size || length > frames->size - offset ||
	    !read_section(frames, offset, &id, id_size))
		return false;
	header->body = offset + id_size;
	header->end = offset + length;
	if (frames->is_debug)
		header->cie = id == UINT32_MAX ? NOWHERE : id;
	else
		header->cie = id ? offset - id : NOWHERE;
	return true;
}

/* Reads up to @limit bytes. A place in @into plus @bias is its address. */
static bool read_body(struct frames *frames, const struct header *header,
		      size_t limit, struct buf *into, struct ehprof_cursor *cur,
		      uint64_t *bias)
{
	size_t size = MIN(header->end - header->body, limit);
	uint8_t *bytes = buf_reserve(into, size);

	cursor_init(cur, bytes, size);
	*bias = frames->address + header->body - (uintptr_t)bytes;
	return read_section(frames, header->body, bytes, size);
}

static bool read_cie(struct frames *frames, uint64_t offset)
{
	struct frame_record *record = &frames->record;
	struct header header;
	uint64_t bias;

	if (offset == frames->cie_offset)
		return true;
	frames->cie_offset = NOWHERE;
	if (!read_header(frames, offset, &header) || header.cie != NOWHERE ||
	    header.end - header.body > MAX_CIE_BYTES ||
	    !read_body(frames, &header, MAX_CIE_BYTES, &frames->cie,
		       &record->cie_body, &bias) ||
	    !ehprof_cie_parse(&record->cie_body, frames->word, bias,
			      &record->cie))
		return false;
	frames->cie_offset = offset;
	return true;
}

static bool read_fde(struct frames *frames, const struct header *header,
		     size_t limit)
{
	struct frame_record *record = &frames->record;
	struct ehprof_cursor cur;
	uint64_t bias;

	if (header->cie == NOWHERE ||
	    header->end - header->body > MAX_RECORD_BYTES ||
	    !read_cie(frames, header->cie) ||
	    !read_body(frames, header, limit, &frames->fde, &cur, &bias))
		return false;
	record->fde_body = cur;
	return ehprof_fde_parse(&cur, &record->cie, bias, &record->fde) &&
	       record->fde.size && record->fde.size <= INT32_MAX;
}

static void expand(struct frames *frames)
{
	struct stored_section section;
	struct error *err =
		stored_section_open(frames->obj, frames->compressed, &section);

	frames->size = 0;
	if (!err && section.size <= MAX_EXPANDED_BYTES &&
	    free_memory_spares(section.size)) {
		frames->expanded = xmalloc((size_t)section.size + 1);
		err = stored_section_read(&section, frames->expanded);
		frames->size = err ? 0 : section.size;
	}
	error_free(err);
}

static int compare_listed(const void *a, const void *b)
{
	const struct listed *left = a, *right = b;

	return left->start != right->start ?
		       COMPARE(left->start, right->start) :
		       COMPARE(left->offset, right->offset);
}

static void scan(struct frames *frames)
{
	struct header header;

	frames->scanned = true;
	if (frames->compressed)
		expand(frames);
	for (uint64_t at = 0;
	     at < MAX_SEARCHED_BYTES && frames->list.count < MAX_LISTED &&
	     read_header(frames, at, &header);
	     at = header.end) {
		/* A function that the linker dropped is left at address 0. */
		if (read_fde(frames, &header, HEAD_BYTES) &&
		    frames->record.fde.start)
			vec_push(&frames->list,
				 (struct listed){ frames->record.fde.start,
						  at });
	}
	vec_sort(&frames->list, compare_listed);
	frames->count = frames->list.count;
}

static struct listed entry_at(struct frames *frames, size_t index)
{
	int32_t pair[2];

	if (!frames->has_table)
		return frames->list.items[index];
	if (!tables_read(frames->tables,
			 frames->table_offset + (uint64_t)index * sizeof(pair),
			 pair, sizeof(pair)))
		return (struct listed){ NOWHERE, NOWHERE };
	return (struct listed){ frames->table_base + (uint64_t)(int64_t)pair[0],
				frames->table_base +
					(uint64_t)(int64_t)pair[1] -
					frames->address };
}

/* The first of the last entries that start at or below @address, else 0. */
static size_t search(struct frames *frames, uint64_t address)
{
	size_t low = 0, high;

	if (!frames->has_table && !frames->scanned)
		scan(frames);
	high = frames->count;
	/* Searches mostly move through the code a function at a time. */
	if (frames->last_found + NEARBY < high &&
	    entry_at(frames, frames->last_found).start <= address &&
	    entry_at(frames, frames->last_found + NEARBY).start > address) {
		low = frames->last_found;
		high = low + NEARBY;
	}
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(frames, middle).start <= address)
			low = middle;
		else
			high = middle;
	}
	frames->last_found = low;
	/* An empty function shares its address with the next. */
	for (int tries = 0; low && tries < MAX_SKIPPED; tries++, low--)
		if (entry_at(frames, low - 1).start !=
		    entry_at(frames, low).start)
			break;
	return low;
}

/* Reads the next usable record that ends above @address, from @index on. */
static bool advance(struct frames *frames, size_t *index, uint64_t address)
{
	struct ehprof_fde *fde = &frames->record.fde;

	for (int tries = 0; *index < frames->count && tries < MAX_SKIPPED;
	     tries++) {
		struct listed entry = entry_at(frames, (*index)++);

		if (entry.start == NOWHERE ||
		    !read_header(frames, entry.offset, &frames->header) ||
		    !read_fde(frames, &frames->header, HEAD_BYTES))
			continue;
		/* The table also resolves bases that the record cannot. */
		fde->start = entry.start;
		if (fde->start + fde->size > address)
			return true;
	}
	return false;
}

const struct frame_record *frames_next(void *state, uint64_t address)
{
	struct frames *frames = state;
	size_t index = search(frames, address);

	return advance(frames, &index, address) ? &frames->record : NULL;
}

/* A file can name one huge FDE many times, so it is read only if it is kept. */
static void add_whole_record(struct frames *frames, struct rows *rows)
{
	size_t size = frames->header.end - frames->header.body;
	uint64_t start = frames->record.fde.start;

	if (size > HEAD_BYTES && (!rows_has_room(rows, size + MAX_CIE_BYTES) ||
				  !read_fde(frames, &frames->header, size)))
		return;
	frames->record.fde.start = start;
	rows_add_record(rows, &frames->record);
}

static void frames_cover(void *state, uint64_t start, uint64_t end,
			 struct rows *rows)
{
	struct frames *frames = state;
	const struct ehprof_fde *fde = &frames->record.fde;
	size_t index = search(frames, start);

	while (start < end && advance(frames, &index, start) &&
	       fde->start < end) {
		start = fde->start + fde->size;
		add_whole_record(frames, rows);
	}
}

static bool frames_function_at(void *state, uint64_t address, uint64_t *start)
{
	const struct frame_record *record = frames_next(state, address);

	if (!record || record->fde.start > address)
		return false;
	*start = record->fde.start;
	return true;
}

static void frames_trim(void *state)
{
	struct frames *frames = state;

	vec_free(&frames->list);
	free(TAKE(frames->expanded));
	frames->scanned = false;
	buf_free(&frames->cie);
	buf_free(&frames->fde);
	frames->cie_offset = NOWHERE;
}

static void frames_close(void *state)
{
	frames_trim(state);
	free(state);
}

static struct frames *frames_new(struct elf_file *obj,
				 struct unwind_tables *tables)
{
	struct frames *frames = xcalloc(1, sizeof(*frames));

	frames->obj = obj;
	frames->tables = tables;
	frames->word = elf_file_info(obj)->is_64bit ? 8 : 4;
	frames->cie_offset = NOWHERE;
	return frames;
}

static bool use_section(struct frames *frames, const char *name)
{
	const struct elf_section *section = elf_section(frames->obj, name);

	if (!section || section->type == SHT_NOBITS)
		return false;
	frames->address = section->address;
	frames->file_offset = section->file_offset;
	frames->size = section->size;
	if (section->flags & SHF_COMPRESSED || name[1] == 'z')
		frames->compressed = section;
	return true;
}

/* The section's end is then unknown, but a record of length 0 marks it. */
static bool use_address(struct frames *frames, uint64_t address)
{
	const struct elf_segment *seg =
		elf_file_segment_at(frames->obj, address);

	if (!seg)
		return false;
	/* The table can name records that lie before the first one listed. */
	if (frames->has_table)
		address = seg->address;
	frames->address = address;
	frames->file_offset = seg->file_offset + (address - seg->address);
	frames->size = seg->file_size - (address - seg->address);
	return true;
}

static bool use_header(struct frames *frames, const struct elf_segment *seg)
{
	uint8_t bytes[24] = { 0 };
	uint64_t bias = seg->address - (uintptr_t)bytes, address, count;
	struct ehprof_cursor cur;

	if (!elf_file_read_address(frames->obj, seg->address, bytes,
				   MIN(sizeof(bytes), seg->file_size)) ||
	    bytes[0] != 1)
		return false;
	cursor_init(&cur, bytes + 4, sizeof(bytes) - 4);
	address = ehprof_pointer_take(&cur, bytes[1], frames->word, bias);
	if ((bytes[1] & ENCODE_BASE_MASK) == ENCODE_FROM_DATA)
		address += seg->address;
	count = ehprof_pointer_take(&cur, bytes[2], frames->word, bias);
	frames->has_table = count && !cur.failed &&
			    bytes[3] == (ENCODE_FROM_DATA | ENCODE_S32) &&
			    count <= elf_file_info(frames->obj)->size / 8 &&
			    elf_file_offset_of(frames->obj,
					       (uintptr_t)cur.pos + bias,
					       &frames->table_offset);
	frames->table_base = seg->address;
	frames->count = count;
	if (use_address(frames, address))
		return true;
	frames->has_table = false;
	return false;
}

static bool use_first_record(struct frames *frames, uint64_t address)
{
	struct header first, second;

	frames->cie_offset = NOWHERE;
	return use_address(frames, address) && read_header(frames, 0, &first) &&
	       read_header(frames, first.end, &second) &&
	       read_fde(frames, &second, HEAD_BYTES);
}

/* A static program with no section headers has nothing that points to it. */
static bool use_signature(struct frames *frames, const struct elf_segment *seg,
			  uint64_t *allowance)
{
	static const uint8_t cie[] = { 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0 };
	AUTO_FREE uint8_t *bytes = xmalloc(SEARCH_BYTES + sizeof(cie));
	uint64_t at = 0;

	while (at < seg->file_size && *allowance) {
		size_t size =
			MIN(SEARCH_BYTES + sizeof(cie), seg->file_size - at);
		const uint8_t *found;

		*allowance -= SEARCH_BYTES;
		if (!elf_file_read(frames->obj, seg->file_offset + at, bytes,
				   size))
			return false;
		found = memmem(bytes + 1, size - 1, cie, sizeof(cie));
		at += found ? (size_t)(found - bytes) : SEARCH_BYTES;
		if (found && use_first_record(frames, seg->address + at - 1))
			return true;
	}
	return false;
}

static void *eh_frame_open(struct elf_file *obj, struct unwind_tables *tables)
{
	const struct elf_file_info *info = elf_file_info(obj);
	struct frames *frames = frames_new(obj, tables);
	uint64_t allowance = MAX_SEARCHED_BYTES;

	for (size_t i = 0; i < info->nr_segments; i++)
		if (info->segments[i].type == PT_GNU_EH_FRAME &&
		    use_header(frames, &info->segments[i]))
			return frames;
	if (use_section(frames, ".eh_frame"))
		return frames;
	for (size_t i = 0; i < info->nr_segments && !info->nr_sections; i++)
		if (info->segments[i].type == PT_LOAD &&
		    use_signature(frames, &info->segments[i], &allowance))
			return frames;
	frames_close(frames);
	return NULL;
}

static void *debug_frame_open(struct elf_file *obj,
			      struct unwind_tables *tables)
{
	struct frames *frames = frames_new(obj, tables);

	frames->is_debug = true;
	if (use_section(frames, ".debug_frame") ||
	    use_section(frames, ".zdebug_frame"))
		return frames;
	frames_close(frames);
	return NULL;
}

const struct cfi_provider eh_frame_source = {
	.origin = RULE_EH_FRAME,
	.open = eh_frame_open,
	.close = frames_close,
	.trim = frames_trim,
	.cover = frames_cover,
	.function_at = frames_function_at,
};

const struct cfi_provider debug_frame_source = {
	.origin = RULE_DEBUG_FRAME,
	.open = debug_frame_open,
	.close = frames_close,
	.trim = frames_trim,
	.cover = frames_cover,
	.function_at = frames_function_at,
};
