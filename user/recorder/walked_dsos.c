// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps unwind rules away from the code in a file that a walker steps over. */
#include "recorder/walked_dsos.h"

#if WITH_WALKERS

void walked_dsos_search(struct dso_cache *cache, struct dso *dso,
			struct elf_file *elf, struct runtimes *runtimes)
{
	struct walkers *walkers = runtimes_walkers(runtimes);
	struct code_ranges code = { 0 };

	/* A walker knows file offsets, which a frame's then are not. */
	if (walkers && !dso->offset_bias)
		walkers_add_dso(walkers, dso->id, elf, &code);
	LOCKED(cache->lock);

	if (code.nr_parts && !dso->walked_code)
		dso->walked_code = xmemdup(&code, sizeof(code));
	dso->knows_walker = true;
	dso_cache_announce(cache);
}

static void upload_part(struct backend *backend,
			const struct ehprof_upload *table, uint64_t start,
			uint64_t end)
{
	AUTO_FREE struct ehprof_index_entry *index =
		xcalloc(table->nr_entries + 1, sizeof(*index));
	const struct ehprof_index_entry *whole =
		(const void *)(uintptr_t)table->index_address;
	struct ehprof_upload part = *table;

	for (uint32_t i = 0; i < table->nr_entries; i++) {
		int64_t from = whole[i].start - (int64_t)(start - table->start);

		index[i].start = (int32_t)MAX(from, INT32_MIN);
		index[i].fde = whole[i].fde;
	}
	part.start = start;
	part.end = end;
	part.index_address = (uintptr_t)index;
	backend->ops->upload_table(backend, &part);
}

void walked_dsos_upload(struct backend *backend, const struct dso *dso,
			const struct ehprof_upload *table)
{
	const struct code_ranges *code = dso->walked_code;

	if (!code || dso->failed) {
		backend->ops->upload_table(backend, table);
		return;
	}
	for (uint64_t start = table->start, end; start < table->end;
	     start = end) {
		end = table->end;
		for (size_t i = 0; i < code->nr_parts; i++) {
			if (code->parts[i].start > start)
				end = MIN(end, code->parts[i].start);
			else if (code->parts[i].end > start)
				end = MIN(end, code->parts[i].end);
		}
		if (!code_ranges_holds(code, start))
			upload_part(backend, table, start, end);
	}
}

bool walked_dsos_hold(const struct dso *dso, uint64_t frame)
{
	return dso->walked_code &&
	       code_ranges_holds(dso->walked_code, EHPROF_FRAME_OFFSET(frame));
}

void walked_dsos_narrow(const struct dso *dso, uint64_t address,
			struct ehprof_exec_mapping *mapping)
{
	const struct code_ranges *code = dso->walked_code;
	uint64_t offset = EHPROF_FRAME_OFFSET(address + mapping->bias);

	for (size_t i = 0; code && i < code->nr_parts; i++) {
		if (code->parts[i].start > offset)
			mapping->end =
				address + MIN(mapping->end - address,
					      code->parts[i].start - offset);
		else if (code->parts[i].end <= offset)
			mapping->start =
				address - MIN(address - mapping->start,
					      offset - code->parts[i].end);
	}
}

#endif
