// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Derives rules for an ELF file, or for bare code after a byte that names its
 * architecture. They must come in order, and not depend on who asks first.
 */
#include <stdlib.h>

#include "cfi/providers/from_machine_code.h"
#include "arch/capstone_decoder.h"

#define MAX_CODE_BYTES (2 * SURVEY_BYTES)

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

static uint64_t list_spans(struct object *obj, uint64_t start, uint64_t size,
			   bool ask_first)
{
	void *state = derive_source.open(obj, NULL);
	struct listing listing = { 0 };
	uint64_t function;

	if (!state)
		return 0;
	if (ask_first) {
		derive_source.function_at(state, start + size - 1, &function);
		derive_source.trim(state);
	}
	derive_spans(state, start, start + size, note, &listing);
	derive_source.close(state);
	return listing.hash;
}

static void check_segment(struct object *obj, const struct object_segment *seg)
{
	uint64_t size = MIN(seg->file_size, MAX_CODE_BYTES);
	AUTO_FREE struct chunk *chunk = NULL;
	AUTO_FREE struct chunk *again = NULL;
	struct tables *tables = NULL;
	struct code_facts facts;

	if (list_spans(obj, seg->address, size, false) !=
	    list_spans(obj, seg->address, size, true))
		abort();
	error_free(tables_new(obj, NULL, &tables));
	if (!tables)
		return;
	if (tables_chunk(tables, seg->file_offset + size / 2, &chunk) ||
	    tables_chunk(tables, chunk->start, &again) ||
	    again->start != chunk->start || again->end != chunk->end)
		abort();
	tables_facts(tables, seg->file_offset + size / 2, &facts);
	tables_free(tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool loaded;
	struct object *obj = NULL;
	const struct object_info *info;

	/* Held for good, so that no input pays for loading it. */
	if (!loaded && !(loaded = disassembler_get()))
		abort();
	if (size && data[0] < EHPROF_NR_ISAS)
		error_free(object_from_code(data + 1, size - 1, data[0], "code",
					    &obj));
	else
		error_free(object_from_memory(data, size, "input", &obj));
	info = obj ? object_info(obj) : NULL;
	for (size_t i = 0; info && i < info->nr_segments; i++) {
		if (info->segments[i].type == PT_LOAD &&
		    (info->segments[i].flags & PF_X)) {
			check_segment(obj, &info->segments[i]);
			break;
		}
	}
	object_free(obj);
	return 0;
}
