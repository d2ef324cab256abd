// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognizes V8 in a binary, and reads the offsets that it publishes for debuggers. */
#include "runtimes/v8/v8_layout.h"

#include <stdio.h>

#include "cfi/providers/v8_frames.h"
#include "cfi/unwind_tables.h"
#include "elf/elf_hash.h"

#define SYMBOL (V8_NONE + 1)
#define NONE V8_NONE
#define NR_VERSIONS 4
#define FULL_SMI_SHIFT 31
#define MAX_OFFSET 4096

static const struct row {
	const char *symbols;
	int32_t values[NR_VERSIONS];
} rows[] = {
#define ROW(name, symbols, ...) { symbols, { __VA_ARGS__ } },
#include "runtimes/v8/v8_layout.def"
#undef ROW
};

_Static_assert(sizeof(struct v8_layout) <= WALKER_DATA_BYTES,
	       "a DSO holds the layout");

static bool read_int(struct elf_file *elf, const char *name, int32_t *value)
{
	struct exported symbol;
	uint64_t number = 0;

	if (!elf_hash_find(elf, name, &symbol))
		return false;
	/* A zero is in .bss, which has no bytes in the file. */
	if (elf_file_segment_at(elf, symbol.address) &&
	    !elf_file_read_number_at(elf, symbol.address, 4, &number))
		return false;
	*value = (int32_t)number;
	return true;
}

static bool read_row(struct elf_file *elf, const struct row *row, size_t column,
		     int32_t *value)
{
	for (const char *next = row->symbols; *next;) {
		size_t length = strcspn(next, " ");
		char name[128];

		snprintf(name, sizeof(name), "v8dbg_%.*s", (int)length, next);
		if (read_int(elf, name, value))
			return *value > -MAX_OFFSET && *value < MAX_OFFSET;
		next += length + !!next[length];
	}
	*value = row->values[column];
	return *value != SYMBOL;
}

static bool read_rows(struct elf_file *elf, struct v8_layout *layout)
{
	int32_t major, minor, values[ARRAY_SIZE(rows)];
	size_t column = 0;

	if (!read_int(elf, "_ZN2v88internal7Version6major_E", &major) ||
	    !read_int(elf, "_ZN2v88internal7Version6minor_E", &minor))
		return false;
	while (rows[0].values[column] != 100LL * major + minor)
		if (++column == NR_VERSIONS)
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (!read_row(elf, &rows[i], column, &values[i]))
			return false;
	memcpy(layout, values, sizeof(values));
	/* Compressed pointers, and so the sandbox, show in these. */
	return layout->smi_shift == FULL_SMI_SHIFT && layout->array_data == 16;
}

static void read_bytecode_sizes(struct elf_file *elf, struct v8_layout *layout)
{
	struct symbol_query table = {
		"_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
	};
	size_t count;

	elf_hash_find_all(elf, &table, 1);
	count = (size_t)(table.at.size / V8_OPERAND_SCALES);
	if (!table.found || count > V8_MAX_BYTECODES)
		return;
	for (size_t i = 0; i < V8_OPERAND_SCALES; i++)
		elf_file_read_address(elf, table.at.address + i * count,
				      layout->bytecode_sizes[i], count);
}

static bool find_builtins(struct elf_file *elf, uint64_t anchor,
			  struct walker_dso *out)
{
	const struct unwind_tables_options options = { .no_derive = true };
	struct v8_layout *layout = (void *)out->data;
	AUTO_VEC v8_addresses groups = { 0 };
	struct unwind_tables *tables;
	struct error *err = unwind_tables_new(elf, &options, &tables);
	uint64_t start, size;

	if (err) {
		error_free(err);
		return false;
	}
	v8_builtins_list_groups(unwind_tables_context(tables), &groups);
	unwind_tables_free(tables);
	if (!groups.count)
		return false;
	start = (groups.items[0] + V8_ALIGNMENT - 1) & -(uint64_t)V8_ALIGNMENT;
	size = groups.items[--groups.count] - start;
	if (size > (uint64_t)V8_MAX_BLOCKS * V8_BLOCK_BYTES)
		return false;
	layout->cuts[0] = 1;
	vec_for_each(each, &groups) {
		uint64_t offset = *each - start;

		if (offset < size && !layout->cuts[offset / V8_BLOCK_BYTES])
			layout->cuts[offset / V8_BLOCK_BYTES] =
				1 + offset % V8_BLOCK_BYTES / V8_ALIGNMENT;
	}
	layout->builtins_start = (int64_t)(start - anchor);
	layout->builtins_size = (uint32_t)size;
	code_ranges_add(&out->code, elf, start, size);
	return out->code.nr_parts;
}

bool v8_layout_detect(struct elf_file *elf, struct walker_dso *out,
		      const char **hint)
{
	struct v8_layout *layout = (void *)out->data;
	struct exported anchor;

	if (!elf_hash_find(elf, V8_MARK_SYMBOL, &anchor))
		return false;
	if ((out->isa != EHPROF_ISA_X86_64 && out->isa != EHPROF_ISA_ARM64) ||
	    !read_rows(elf, layout) ||
	    !find_builtins(elf, anchor.address, out) ||
	    !elf_file_offset_of(elf, anchor.address, &out->anchor)) {
		*hint = "JavaScript functions cannot be read from this V8: ehprof reads the usual builds of Node.js 18, 20, 22 and 24 for x86-64 and arm64";
		return false;
	}
	read_bytecode_sizes(elf, layout);
	return true;
}
