// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the FDE for an address in .eh_frame or .debug_frame. Where the linker
 * made a search table, only the records asked for are ever read.
 */
#include "cfi/fde_index.h"

#include "elf/compressed.h"
#include "util/buf.h"
#include "util/free_memory.h"
#include "util/vec.h"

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

struct fde_index {
	struct elf_file *elf;
	struct block_cache *blocks;
	uint8_t word;
	bool is_debug, is_located;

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
	struct fde_record record;
	struct buf cie, fde;
	uint64_t cie_offset;
};

static bool read_section(struct fde_index *index, uint64_t offset, void *out,
			 size_t size)
{
	if (offset > index->size || size > index->size - offset)
		return false;
	if (!index->expanded)
		return block_cache_read(index->blocks,
					index->file_offset + offset, out, size);
	memcpy(out, index->expanded + offset, size);
	return true;
}

static bool read_number(struct fde_index *index, uint64_t offset, size_t size,
			uint64_t *value)
{
	uint8_t bytes[sizeof(*value)];

	if (!read_section(index, offset, bytes, size))
		return false;
	*value = elf_file_number(index->elf, bytes, size);
	return true;
}

static bool read_header(struct fde_index *index, uint64_t offset,
			struct header *header)
{
	uint64_t length = 0, id = 0;
	size_t id_size = 4;

	if (!read_number(index, offset, 4, &length))
		return false;
	offset += 4;
	if (length == UINT32_MAX) {
		if (!read_number(index, offset, 8, &length))
			return false;
		offset += 8;
		id_size = index->is_debug ? 8 : 4;
	}
	if (length < id_size || length > index->size - offset ||
	    !read_number(index, offset, id_size, &id))
		return false;
	header->body = offset + id_size;
	header->end = offset + length;
	if (index->is_debug)
		header->cie = id == UINT32_MAX ? NOWHERE : id;
	else
		header->cie = id ? offset - id : NOWHERE;
	return true;
}

/* Reads up to @limit bytes. A place in @into plus @bias is its address. */
static bool read_body(struct fde_index *index, const struct header *header,
		      size_t limit, struct buf *into, struct ehprof_cursor *cur,
		      uint64_t *bias)
{
	size_t size = MIN(header->end - header->body, limit);
	uint8_t *bytes = buf_reserve(into, size);

	*cur = elf_file_cursor(index->elf, bytes, size);
	*bias = index->address + header->body - (uintptr_t)bytes;
	return read_section(index, header->body, bytes, size);
}

static bool read_cie(struct fde_index *index, uint64_t offset)
{
	struct fde_record *record = &index->record;
	struct ehprof_cursor body;
	struct header header;
	uint64_t bias;

	if (offset == index->cie_offset)
		return true;
	index->cie_offset = NOWHERE;
	if (!read_header(index, offset, &header) || header.cie != NOWHERE ||
	    header.end - header.body > MAX_CIE_BYTES ||
	    !read_body(index, &header, MAX_CIE_BYTES, &index->cie, &body,
		       &bias) ||
	    !ehprof_cie_parse(&body, index->word, bias, &record->cie))
		return false;
	index->cie_offset = offset;
	return true;
}

static bool read_fde(struct fde_index *index, const struct header *header,
		     size_t limit)
{
	struct fde_record *record = &index->record;
	struct ehprof_cursor cur;
	uint64_t bias;

	if (header->cie == NOWHERE ||
	    header->end - header->body > MAX_RECORD_BYTES ||
	    !read_cie(index, header->cie) ||
	    !read_body(index, header, limit, &index->fde, &cur, &bias))
		return false;
	return ehprof_fde_parse(&cur, &record->cie, bias, &record->fde) &&
	       record->fde.size && record->fde.size <= INT32_MAX;
}

static void expand(struct fde_index *index)
{
	struct stored_section section;
	struct error *err =
		stored_section_open(index->elf, index->compressed, &section);

	index->size = 0;
	if (!err && section.size <= MAX_EXPANDED_BYTES &&
	    free_memory_spares(section.size)) {
		index->expanded = xmalloc((size_t)section.size + 1);
		err = stored_section_read(&section, index->expanded);
		index->size = err ? 0 : section.size;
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

static void scan(struct fde_index *index)
{
	struct header header;

	index->scanned = true;
	if (index->compressed)
		expand(index);
	for (uint64_t at = 0;
	     at < MAX_SEARCHED_BYTES && index->list.count < MAX_LISTED &&
	     read_header(index, at, &header);
	     at = header.end) {
		/* A function that the linker dropped is left at address 0. */
		if (read_fde(index, &header, HEAD_BYTES) &&
		    index->record.fde.start)
			vec_push(&index->list,
				 (struct listed){ index->record.fde.start,
						  at });
	}
	vec_sort(&index->list, compare_listed);
	index->count = index->list.count;
}

static struct listed entry_at(struct fde_index *index, size_t position)
{
	uint8_t pair[8];
	struct ehprof_cursor cur;
	uint64_t start;

	if (!index->has_table)
		return index->list.items[position];
	if (!block_cache_read(index->blocks,
			      index->table_offset +
				      (uint64_t)position * sizeof(pair),
			      pair, sizeof(pair)))
		return (struct listed){ NOWHERE, NOWHERE };
	cur = elf_file_cursor(index->elf, pair, sizeof(pair));
	start = index->table_base + cursor_signed(&cur, 4);
	return (struct listed){ start, index->table_base +
					       cursor_signed(&cur, 4) -
					       index->address };
}

static bool use_section(struct fde_index *index, const char *name)
{
	const struct elf_section *section = elf_section(index->elf, name);

	if (!section || section->type == SHT_NOBITS)
		return false;
	index->address = section->address;
	index->file_offset = section->file_offset;
	index->size = section->size;
	if (section->flags & SHF_COMPRESSED || name[1] == 'z')
		index->compressed = section;
	return true;
}

/* The section's end is then unknown, but a record of length 0 marks it. */
static bool use_address(struct fde_index *index, uint64_t address)
{
	const struct elf_segment *seg =
		elf_file_segment_at(index->elf, address);

	if (!seg)
		return false;
	/* The table can name records that lie before the first one listed. */
	if (index->has_table)
		address = seg->address;
	index->address = address;
	index->file_offset = seg->file_offset + (address - seg->address);
	index->size = seg->file_size - (address - seg->address);
	return true;
}

static bool use_header(struct fde_index *index, const struct elf_segment *seg)
{
	uint8_t bytes[24] = { 0 };
	uint64_t bias = seg->address - (uintptr_t)bytes, address, count;
	struct ehprof_cursor cur;

	if (!elf_file_read_address(index->elf, seg->address, bytes,
				   MIN(sizeof(bytes), seg->file_size)) ||
	    bytes[0] != 1)
		return false;
	cur = elf_file_cursor(index->elf, bytes + 4, sizeof(bytes) - 4);
	address = ehprof_pointer_take(&cur, bytes[1], index->word, bias);
	if ((bytes[1] & ENCODE_BASE_MASK) == ENCODE_FROM_DATA)
		address += seg->address;
	count = ehprof_pointer_take(&cur, bytes[2], index->word, bias);
	index->has_table = count && !cur.failed &&
			   bytes[3] == (ENCODE_FROM_DATA | ENCODE_S32) &&
			   count <= elf_file_info(index->elf)->size / 8 &&
			   elf_file_offset_of(index->elf,
					      (uintptr_t)cur.pos + bias,
					      &index->table_offset);
	index->table_base = seg->address;
	index->count = count;
	if (use_address(index, address))
		return true;
	index->has_table = false;
	return false;
}

static bool use_first_record(struct fde_index *index, uint64_t address)
{
	struct header first, second;

	index->cie_offset = NOWHERE;
	return use_address(index, address) && read_header(index, 0, &first) &&
	       read_header(index, first.end, &second) &&
	       read_fde(index, &second, HEAD_BYTES);
}

/* A static program with no section headers has nothing that points to it. */
static bool use_signature(struct fde_index *index,
			  const struct elf_segment *seg, uint64_t *allowance)
{
	/* What follows the length of a CIE. */
	static const uint8_t cie[] = { 0, 0, 0, 0, 1, 'z', 'R', 0 };
	AUTO_FREE uint8_t *bytes = xmalloc(SEARCH_BYTES + sizeof(cie));
	uint64_t at = 0;

	while (at < seg->file_size && *allowance) {
		size_t size =
			MIN(SEARCH_BYTES + sizeof(cie), seg->file_size - at);
		const uint8_t *found;

		*allowance -= SEARCH_BYTES;
		if (!elf_file_read(index->elf, seg->file_offset + at, bytes,
				   size))
			return false;
		found = size > 4 ?
				memmem(bytes + 4, size - 4, cie, sizeof(cie)) :
				NULL;
		at += found ? (size_t)(found - bytes) - 3 : SEARCH_BYTES - 3;
		if (found &&
		    elf_file_number(index->elf, found - 4, 4) <= UINT8_MAX &&
		    use_first_record(index, seg->address + at - 1))
			return true;
	}
	return false;
}

static bool locate(struct fde_index *index)
{
	const struct elf_file_info *info = elf_file_info(index->elf);
	uint64_t allowance = MAX_SEARCHED_BYTES;

	if (index->is_debug)
		return use_section(index, ".debug_frame") ||
		       use_section(index, ".zdebug_frame");
	elf_for_each_segment(seg, index->elf)
		if (seg->type == PT_GNU_EH_FRAME && use_header(index, seg))
			return true;
	if (use_section(index, ".eh_frame"))
		return true;
	elf_for_each_segment(seg, index->elf)
		if (!info->nr_sections && seg->type == PT_LOAD &&
		    use_signature(index, seg, &allowance))
			return true;
	return false;
}

/* Gives the first of the last entries that start at or below @address, else 0. */
size_t fde_index_search(struct fde_index *index, uint64_t address)
{
	size_t low = 0, high;

	if (!index->is_located && !locate(index))
		index->size = 0;
	index->is_located = true;
	if (!index->has_table && !index->scanned)
		scan(index);
	high = index->count;
	/* Searches mostly move through the code a function at a time. */
	if (index->last_found + NEARBY < high &&
	    entry_at(index, index->last_found).start <= address &&
	    entry_at(index, index->last_found + NEARBY).start > address) {
		low = index->last_found;
		high = low + NEARBY;
	}
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(index, middle).start <= address)
			low = middle;
		else
			high = middle;
	}
	index->last_found = low;
	/* An empty function shares its address with the next. */
	for (int tries = 0; low && tries < MAX_SKIPPED; tries++, low--)
		if (entry_at(index, low - 1).start !=
		    entry_at(index, low).start)
			break;
	return low;
}

const struct fde_record *fde_index_advance(struct fde_index *index,
					   size_t *position, uint64_t address)
{
	struct ehprof_fde *fde = &index->record.fde;

	for (int tries = 0; *position < index->count && tries < MAX_SKIPPED;
	     tries++) {
		struct listed entry = entry_at(index, (*position)++);

		if (entry.start == NOWHERE ||
		    !read_header(index, entry.offset, &index->header) ||
		    !read_fde(index, &index->header, HEAD_BYTES))
			continue;
		/* The table also resolves bases that the record cannot. */
		fde->start = entry.start;
		if (fde->start + fde->size > address)
			return &index->record;
	}
	return NULL;
}

const struct fde_record *fde_index_next(struct fde_index *index,
					uint64_t address)
{
	size_t position = index ? fde_index_search(index, address) : 0;

	return index ? fde_index_advance(index, &position, address) : NULL;
}

const struct fde_record *fde_index_at(struct fde_index *index, uint64_t address)
{
	const struct fde_record *record = fde_index_next(index, address);

	return record && record->fde.start <= address ? record : NULL;
}

size_t fde_index_full_size(const struct fde_index *index)
{
	size_t size = index->header.end - index->header.body;

	return size > HEAD_BYTES ? size + MAX_CIE_BYTES : 0;
}

bool fde_index_read_full(struct fde_index *index)
{
	uint64_t start = index->record.fde.start;
	bool is_read = read_fde(index, &index->header, MAX_RECORD_BYTES);

	index->record.fde.start = start;
	return is_read;
}

struct fde_index *fde_index_new(struct block_cache *blocks, bool is_debug_frame)
{
	struct fde_index index = { .elf = blocks->elf,
				   .blocks = blocks,
				   .word = elf_file_info(blocks->elf)->word_size,
				   .is_debug = is_debug_frame,
				   .cie_offset = NOWHERE };

	return xmemdup(&index, sizeof(index));
}

void fde_index_trim(struct fde_index *index)
{
	vec_free(&index->list);
	free(TAKE(index->expanded));
	index->scanned = false;
	buf_free(&index->cie);
	buf_free(&index->fde);
	index->cie_offset = NOWHERE;
}

void fde_index_free(struct fde_index *index)
{
	if (index)
		fde_index_trim(index);
	free(index);
}
