// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Derives rules for an ELF file, or for bare code after a byte that names its
 * architecture. They must come in order, and not depend on who asks first.
 */
#include <stdlib.h>

#include "cfi/providers/from_machine_code.h"
#include "cfi/unwind_tables.h"

#define MAX_CODE_BYTES (2 * RANGE_BYTES)
/* In that first byte: the file says that it has MIPS16e. */
#define MIXED_MODES 0x20
#define EF_MIPS_HAS_MIPS16 0x04000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct listing {
	uint32_t end;
	uint64_t hash;
};

static void note(void *context, const struct span *span)
{
	struct listing *listing = context;

	if (span->start < listing->end || span->end <= span->start ||
	    span->function > span->start)
		abort();
	listing->end = span->end;
	listing->hash = hash_bytes(span, sizeof(*span), listing->hash);
}

static uint64_t list_spans(struct elf_file *elf, uint64_t start, uint64_t size,
			   bool ask_first)
{
	struct cfi_context context = { .elf = elf,
				       .info = elf_file_info(elf),
				       .arch = arch_ops_find(
					       elf_file_info(elf)->isa) };
	void *state = context.arch ? derive_provider.open(&context) : NULL;
	struct listing listing = { 0 };
	uint64_t function;

	if (!state)
		return 0;
	if (ask_first) {
		derive_provider.function_at(state, start + size - 1, &function);
		derive_provider.trim(state);
	}
	derive_spans(state, start, start + size, note, &listing);
	derive_provider.close(state);
	return listing.hash;
}

static void check_segment(struct elf_file *elf, const struct elf_segment *seg)
{
	uint64_t size = MIN(seg->file_size, MAX_CODE_BYTES);
	AUTO_FREE struct unwind_table *table = NULL;
	AUTO_FREE struct unwind_table *again = NULL;
	struct unwind_tables *tables = NULL;
	struct address_info found;

	if (list_spans(elf, seg->address, size, false) !=
	    list_spans(elf, seg->address, size, true))
		abort();
	error_free(unwind_tables_new(elf, NULL, &tables));
	if (!tables)
		return;
	if (unwind_tables_build(tables, seg->file_offset + size / 2, &table) ||
	    unwind_tables_build(tables, table->start, &again) ||
	    again->start != table->start || again->end != table->end)
		abort();
	unwind_tables_address_info(tables, seg->file_offset + size / 2, &found);
	unwind_tables_free(tables);
}

static struct elf_file *from_code(const uint8_t *data, size_t size)
{
	struct elf_file *elf = NULL;

	error_free(elf_file_from_code(data + 1, size - 1,
				      data[0] & ~MIXED_MODES, "code", &elf));
	if (elf && (data[0] & MIXED_MODES))
		((struct elf_file_info *)elf_file_info(elf))->flags =
			EF_MIPS_HAS_MIPS16;
	return elf;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *elf = NULL;
	const struct elf_file_info *info;

	if (size && (data[0] & ~MIXED_MODES) < EHPROF_NR_ISAS)
		elf = from_code(data, size);
	else
		error_free(elf_file_from_memory(data, size, "input", &elf));
	info = elf ? elf_file_info(elf) : NULL;
	for (size_t i = 0; info && i < info->nr_segments; i++) {
		if (info->segments[i].type == PT_LOAD &&
		    (info->segments[i].flags & PF_X)) {
			check_segment(elf, &info->segments[i]);
			break;
		}
	}
	elf_file_free(elf);
	return 0;
}
