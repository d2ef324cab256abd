// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A .dwp file, as in section 7.3.5 of DWARF 5 and in GNU's version 2 for DWARF
 * 4. Most versions of libdw cannot read one, so each unit is cut out of it and
 * given to libdw as a .dwo file.
 */
#if WITH_DWARF
#include "symbols/dwarf/dwo.h"

#include "elf/compressed.h"
#include "util/buf.h"

#define MAX_INDEX_BYTES (64U << 20)
#define MAX_COLUMNS 16

/* What a column of the index stands for. Only version 5 has the last. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8,
};

struct index {
	struct ehprof_cursor bytes;
	uint64_t version, nr_columns, nr_units, nr_slots;
};

static uint64_t number_at(const struct index *index, uint64_t offset,
			  size_t size)
{
	struct ehprof_cursor cursor = index->bytes;

	cursor_skip(&cursor, offset);
	return cursor_unsigned(&cursor, size);
}

/* After a header of 16 bytes come an id and then a row for each slot. */
static uint64_t find_row(const struct package *package, uint64_t id,
			 struct index *index)
{
	uint64_t mask, slot, stride;

	cursor_init(&index->bytes, package->index, package->index_size);
	index->bytes.swapped = package->is_big_endian != HOST_IS_BIG_ENDIAN;
	/* GNU's version takes four bytes, and DWARF 5's two. */
	index->version = number_at(index, 0, 2) ?: number_at(index, 0, 4);
	index->nr_columns = number_at(index, 4, 4);
	index->nr_units = number_at(index, 8, 4);
	index->nr_slots = number_at(index, 12, 4);
	if ((index->version != 2 && index->version != 5) ||
	    index->nr_columns > MAX_COLUMNS ||
	    index->nr_slots > package->index_size / 12)
		return 0;
	mask = index->nr_slots - 1;
	slot = id & mask;
	stride = (id >> 32 & mask) | 1;
	for (uint64_t i = 0; i < index->nr_slots; i++) {
		uint64_t row = number_at(
			index, 16 + 8 * index->nr_slots + 4 * slot, 4);

		if (!row || number_at(index, 16 + 8 * slot, 8) == id)
			return row <= index->nr_units ? row : 0;
		slot = (slot + stride) & mask;
	}
	return 0;
}

/* Row 0 of the offsets names the columns. The sizes have no such row. */
static struct ehprof_cursor find_part(const struct package *package,
				      const struct index *index, uint64_t row,
				      uint64_t kind, enum debug_section section)
{
	uint64_t table = 16 + 12 * index->nr_slots;
	uint64_t row_size = 4 * index->nr_columns;

	for (uint64_t at = table; at < table + row_size; at += 4) {
		struct ehprof_cursor part;
		uint64_t size;

		if (number_at(index, at, 4) != kind)
			continue;
		part = section_cursor(package->sections, section,
				      number_at(index, at + row * row_size, 4));
		size = number_at(index, at + (index->nr_units + row) * row_size,
				 4);
		part.end = part.pos + MIN(size, cursor_left(&part));
		return part;
	}
	return (struct ehprof_cursor){ 0 };
}

/*
 * All units share one section of strings, which would be too much to copy for
 * each. @old is the unit's table of offsets into it.
 */
static bool gather_strings(const struct package *package,
			   const struct index *index, struct ehprof_cursor old,
			   struct buf *offsets, struct buf *strings)
{
	size_t limit = 2 * package->sections->parts[DEBUG_STR].size;
	const unsigned char *start = old.pos;
	size_t offset_size = 4;

	if (index->version == 5 && old.pos != old.end) {
		if (cursor_unsigned(&old, 4) == UINT32_MAX) {
			offset_size = 8;
			cursor_unsigned(&old, offset_size);
		}
		cursor_unsigned(&old, 4); /* the version, and padding */
		buf_add(offsets, start, (size_t)(old.pos - start));
	}
	while (!old.failed && old.pos != old.end && strings->size <= limit) {
		struct ehprof_cursor text =
			section_cursor(package->sections, DEBUG_STR,
				       cursor_unsigned(&old, offset_size));

		store_number(buf_reserve(offsets, offset_size), strings->size,
			     offset_size, package->is_big_endian);
		buf_commit(offsets, offset_size);
		buf_add(strings, text.pos, strlen((const char *)text.pos) + 1);
	}
	return !old.failed && old.pos == old.end;
}

static struct ehprof_cursor cursor_over(const struct buf *buf)
{
	const unsigned char *start = (const unsigned char *)buf_text(buf);

	return (struct ehprof_cursor){ start, start + buf->size };
}

struct error *dwp_extract(const struct package *package, uint64_t id,
			  struct dwarf_sections **out)
{
	struct ehprof_cursor parts[NR_DEBUG_SECTIONS] = { { 0 } };
	AUTO_BUF struct buf offsets = { 0 };
	AUTO_BUF struct buf strings = { 0 };
	struct index index;
	uint64_t row = package->sections ? find_row(package, id, &index) : 0;

	if (!row)
		return NULL;
	parts[DEBUG_INFO] =
		find_part(package, &index, row, COLUMN_INFO, DEBUG_INFO);
	parts[DEBUG_ABBREV] =
		find_part(package, &index, row, COLUMN_ABBREV, DEBUG_ABBREV);
	if (index.version == 5)
		parts[DEBUG_RNGLISTS] = find_part(
			package, &index, row, COLUMN_RNGLISTS, DEBUG_RNGLISTS);
	if (!gather_strings(package, &index,
			    find_part(package, &index, row, COLUMN_STR_OFFSETS,
				      DEBUG_STR_OFFSETS),
			    &offsets, &strings))
		return error_new("its strings are corrupt");
	parts[DEBUG_STR_OFFSETS] = cursor_over(&offsets);
	parts[DEBUG_STR] = cursor_over(&strings);
	return section_loader_from_parts(parts, ".dwo", package->sections, out);
}

struct attempt {
	struct package *package;
	struct memory_limit *budget;
	uint64_t id;
	struct error *err;
};

static struct error *read_index(struct package *package, struct elf_file *elf,
				struct memory_limit *budget)
{
	const struct elf_section *section = elf_section(elf, ".debug_cu_index");
	struct stored_section stored;

	if (!section)
		return NULL;
	TRY(stored_section_open(elf, section, &stored));
	if (stored.size > MAX_INDEX_BYTES ||
	    !memory_limit_take(budget, stored.size))
		return error_new("its index needs more memory than is allowed");
	package->is_big_endian = elf_file_info(elf)->is_big_endian;
	package->index_size = (size_t)stored.size;
	package->index = xmalloc(package->index_size + 1);
	return stored_section_read(&stored, package->index);
}

static bool accept_file(struct elf_file *candidate, void *context)
{
	struct attempt *attempt = context;
	struct package *package = attempt->package;
	struct index index;

	attempt->err =
		error_context(read_index(package, candidate, attempt->budget),
			      "cannot use %s", elf_file_info(candidate)->path);
	if (!attempt->err && package->index &&
	    find_row(package, attempt->id, &index))
		attempt->err = section_loader_open(
			candidate, ".dwo", attempt->budget, &package->sections);
	if (package->sections)
		return true;
	memory_limit_return(attempt->budget, package->index_size);
	dwp_close(package);
	package->is_unusable = attempt->err;
	return package->is_unusable;
}

struct error *dwp_open(struct package *package,
		       const struct debug_file_search *search, const char *path,
		       uint64_t id, struct memory_limit *budget)
{
	struct attempt attempt = { package, budget, id };

	if (!package->sections && !package->is_unusable)
		elf_file_free(debug_file_find_package(search, path, accept_file,
						      &attempt));
	return attempt.err;
}

void dwp_close(struct package *package)
{
	section_loader_free(package->sections);
	free(package->index);
	*package = (struct package){ 0 };
}
#endif
