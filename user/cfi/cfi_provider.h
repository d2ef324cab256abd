/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files that build chunks share, beyond what cfi_writer.h gives a source. */
#ifndef EHPROF_CFI_CFI_PROVIDER_H
#define EHPROF_CFI_CFI_PROVIDER_H

#include "cfi/cfi_writer.h"
#include "ehprof/unwind/cfi.h"
#include "util/buf.h"
#include "util/map.h"
#include "util/vec.h"

/* File offsets that one FDE covers. */
struct piece {
	uint64_t start, end;
	uint64_t fde_start; /* below @start only for the range's first piece */
	uint32_t fde; /* where it is in the bytes */
	enum rule_origin origin;
};

struct rows {
	enum ehprof_isa isa;
	uint64_t start; /* the file offset that the index counts from */

	/* The source at work: its addresses, and what makes them offsets. */
	enum rule_origin origin;
	uint64_t low, high, to_offset;

	VEC(struct piece) pieces; /* in order, and apart */
	struct buf bytes;
	struct map cies; /* by hash, to one more than the offset in @bytes */
	struct buf cie, program; /* being written */
};

void rows_free(struct rows *rows);
struct unwind_table *rows_to_table(const struct rows *rows, uint64_t end);

/* An FDE with its CIE. Each body is what follows the record's id. */
struct frame_record {
	struct ehprof_cursor cie_body, fde_body;
	struct ehprof_cie cie;
	struct ehprof_fde fde;
};

/* Whether a record whose bodies take @size bytes would still fit. */
bool rows_has_room(const struct rows *rows, size_t size);
void rows_add_record(struct rows *rows, const struct frame_record *record);

/* Like elf_file_read(), through a cache that suits many small reads. */
bool tables_read(struct unwind_tables *tables, uint64_t file_offset, void *out,
		 size_t size);
/* Bytes that are outside the segment around @address read as zeros. */
bool tables_read_around(struct unwind_tables *tables, uint64_t address,
			size_t before, void *out, size_t size);
/*
 * The .eh_frame record for @address, or NULL. It is lent until the next call,
 * and its program is cut short.
 */
const struct frame_record *tables_eh_frame_at(struct unwind_tables *tables,
					      uint64_t address);

extern const struct cfi_provider trampoline_source, eh_frame_source, go_source,
	debug_frame_source, plt_source, entry_source, v8_source, vdso32_source,
	derive_source, exidx_source;

/* The first record that ends above @address, in either source's @state. */
const struct frame_record *frames_next(void *state, uint64_t address);
bool exidx_next(void *state, uint64_t address, uint64_t *start);

/* The state of a source that keeps nothing of its own. */
struct stub_state {
	struct unwind_tables *tables;
	const struct elf_file_info *info;
};

void *stub_open(struct elf_file *obj, struct unwind_tables *tables);
/* Whether @code starts with the bytes in @hex, where a dot is any digit. */
bool stub_matches(const uint8_t *code, size_t size, const char *hex);

/* The length of the filler instruction that @code starts with, or 0. */
size_t padding_length(enum ehprof_isa isa, const uint8_t *code, size_t size);

static inline uint32_t load_u32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

#endif
