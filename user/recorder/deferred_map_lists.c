// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Between a sample and the listing of its mappings, a process can unload one
 * library and load another in its place. So a listed mapping stands for the
 * sample's only if one of these holds:
 *
 * - It cannot be unloaded: it is the program, the vDSO, or a library that the
 *   loader mapped for the program.
 * - A list from before the sample had the very same mapping. The kernel can give a
 *   new mapping an old one's structures, so in a process that is known to unload
 *   code, every list of the second before the sample must have had it.
 *
 * On a busy machine the lock's holder can wait seconds for a CPU, and the list
 * then comes late or empty. The process's latest list still gives the mappings
 * that cannot be unloaded.
 */
#include "recorder/deferred_map_lists.h"

#define UNLOADER_HOLD_NS NS_PER_SECOND
#define HISTORY_NS (60 * NS_PER_SECOND)
#define MAX_HISTORIES 1024
/* A process chooses how many needs there are, and the drain thread follows them. */
#define MAX_NEEDS 8192

struct listed_mapping {
	struct ehprof_mapping mapping;
	uint64_t since_ns; /* every list from then on has had it */
	bool needed; /* it is a library that the loader mapped for the program */
};

struct mapping_list {
	uint64_t arrived_ns;
	uint32_t exec_id;
	bool unloads; /* the process has been seen to unmap a binary */
	uint32_t program_id; /* or 0 */
	uint64_t nr_headers_read; /* the cache's, when needs were last followed */
	size_t count;
	struct listed_mapping mappings[];
};

static uint32_t dso_id(const struct ehprof_mapping *mapping)
{
	uint64_t frame = mapping->start + mapping->bias;

	return frame & EHPROF_FRAME_IN_DSO ? EHPROF_FRAME_ID(frame) : 0;
}

static const struct listed_mapping *search(const struct mapping_list *list,
					   uint64_t address)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct listed_mapping *listed = &list->mappings[middle];

		if (address < listed->mapping.start)
			high = middle;
		else if (address >= listed->mapping.end)
			low = middle + 1;
		else
			return listed;
	}
	return NULL;
}

/* The entry of @list that has the same code where @mapping starts, or NULL. */
static const struct listed_mapping *
same_code_in(const struct mapping_list *list,
	     const struct ehprof_mapping *mapping)
{
	const struct listed_mapping *listed = search(list, mapping->start);

	return listed && listed->mapping.bias == mapping->bias ? listed : NULL;
}

static void inherit(struct mapping_list *list, const struct mapping_list *last)
{
	list->unloads = last->unloads;
	for (size_t i = 0; i < last->count; i++) {
		const struct ehprof_mapping *old = &last->mappings[i].mapping;

		list->unloads |= dso_id(old) && !same_code_in(list, old);
	}
	for (size_t i = 0; i < list->count; i++) {
		const struct ehprof_mapping *mapping =
			&list->mappings[i].mapping;
		const struct listed_mapping *old = same_code_in(last, mapping);

		/* JIT code's mappings split and merge all the time. */
		if (old && (dso_id(mapping) ?
				    old->mapping.instance == mapping->instance :
				    old->mapping.end >= mapping->end))
			list->mappings[i].since_ns = old->since_ns;
	}
}

void deferred_map_lists_add(struct deferred_map_lists *all,
			    const struct ehprof_mappings *record,
			    uint64_t now_ns)
{
	const struct ehprof_mapping *mappings = (const void *)(record + 1);
	struct mapping_list *last = map_get(&all->by_pid, record->pid), *list;
	size_t size =
		sizeof(*list) + record->nr_mappings * sizeof(*list->mappings);

	list = xcalloc(1, size);
	list->arrived_ns = now_ns;
	list->exec_id = record->exec_id;
	list->count = record->nr_mappings;
	for (size_t i = 0; i < list->count; i++) {
		list->mappings[i] =
			(struct listed_mapping){ mappings[i], record->time_ns };
		if (mappings[i].flags & EHPROF_MAPPING_PROGRAM)
			list->program_id = dso_id(&mappings[i]);
	}
	if (list->count) {
		/* An exec replaces every mapping, which is no sign of dlclose(). */
		if (last && last->program_id == list->program_id)
			inherit(list, last);
		free(last);
		map_put(&all->by_pid, record->pid, xmemdup(list, size));
	}
	free(map_get(&all->by_request_id, record->request_id));
	map_put(&all->by_request_id, record->request_id, list);
}

struct ehprof_mapping *
deferred_map_lists_copy(const struct deferred_map_lists *all,
			uint32_t request_id, size_t *count)
{
	const struct mapping_list *list =
		map_get(&all->by_request_id, request_id);
	struct ehprof_mapping *copy = xcalloc(list->count + 1, sizeof(*copy));

	for (*count = 0; *count < list->count; ++*count)
		copy[*count] = list->mappings[*count].mapping;
	return copy;
}

bool deferred_map_lists_have(const struct deferred_map_lists *all,
			     uint32_t request_id)
{
	return map_get(&all->by_request_id, request_id);
}

static void mark_needed(const struct dso_cache *dsos, struct mapping_list *list,
			const struct dso *program)
{
	AUTO_VEC VEC(const struct dso *) loaded = { 0 };
	AUTO_MAP struct map unreached = { 0 };
	size_t nr_needs = 0;

	/* The listed binaries whose headers have been read, by their own names. */
	for (size_t i = 0; i < list->count; i++) {
		struct dso *dso = map_get(&dsos->by_id,
					  dso_id(&list->mappings[i].mapping));

		if (dso && dso->has_headers)
			map_put(&unreached, dso->needed.own_name, dso);
	}
	vec_push(&loaded, program);
	for (size_t next = 0; next < loaded.count && nr_needs < MAX_NEEDS;
	     next++) {
		const struct needed *needs = &loaded.items[next]->needed;

		nr_needs += needs->names.count;
		vec_for_each(name, &needs->names) {
			const struct dso *library = map_get(&unreached, *name);

			if (library) {
				vec_push(&loaded, library);
				map_remove(&unreached, *name);
			}
		}
	}
	for (size_t i = 0; i < list->count; i++) {
		const struct dso *dso = map_get(
			&dsos->by_id, dso_id(&list->mappings[i].mapping));

		list->mappings[i].needed =
			dso && dso->has_headers &&
			!map_get(&unreached, dso->needed.own_name);
	}
	list->nr_headers_read = dsos->nr_headers_read;
}

static bool is_permanent(struct dso_cache *dsos, struct mapping_list *list,
			 const struct listed_mapping *listed,
			 struct dso **unread)
{
	struct dso *dso = dso_cache_get(dsos, dso_id(&listed->mapping));
	struct dso *program =
		list->program_id ? dso_cache_get(dsos, list->program_id) : NULL;

	if (dso == program || dso->kind == EHPROF_DSO_VDSO)
		return true;
	if (!program || program->failed || dso->failed)
		return false;
	if (!program->has_headers || !dso->has_headers) {
		*unread = program->has_headers ? dso : program;
		return false;
	}
	if (list->nr_headers_read != dsos->nr_headers_read)
		mark_needed(dsos, list, program);
	return listed->needed;
}

static enum ehprof_stop_reason
find_permanent(struct dso_cache *dsos, struct mapping_list *list,
	       uint64_t address, const struct ehprof_mapping **mapping,
	       struct dso **unread)
{
	const struct listed_mapping *listed = search(list, address);

	if (!listed || !dso_id(&listed->mapping) ||
	    !is_permanent(dsos, list, listed, unread))
		return EHPROF_STOP_LOCK_BUSY;
	*mapping = &listed->mapping;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason
deferred_map_lists_find(struct dso_cache *dsos,
			const struct deferred_map_lists *all,
			const struct ehprof_sample *sample, uint32_t request_id,
			uint64_t address, const struct ehprof_mapping **mapping,
			struct dso **unread)
{
	struct mapping_list *list = map_get(&all->by_request_id, request_id);
	struct mapping_list *latest = map_get(&all->by_pid, sample->pid);
	const struct listed_mapping *listed;

	if (!list || !list->count) {
		if (!latest || !latest->exec_id ||
		    latest->exec_id != sample->exec_id)
			return EHPROF_STOP_LOCK_BUSY;
		return find_permanent(dsos, latest, address, mapping, unread);
	}
	listed = search(list, address);
	if (!listed)
		return EHPROF_STOP_NO_MAPPING;
	*mapping = &listed->mapping;
	if (listed->since_ns + (list->unloads ? UNLOADER_HOLD_NS : 0) <=
	    sample->time_ns)
		return EHPROF_STOP_NONE;
	/* JIT code can only have taken the place of a binary that went. */
	if (dso_id(*mapping) ? is_permanent(dsos, list, listed, unread) :
			       !list->unloads)
		return EHPROF_STOP_NONE;
	return EHPROF_STOP_LOCK_BUSY;
}

static void expire(struct map *lists, uint64_t life_ns, uint64_t oldest_ns)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	map_for_each(slot, lists) {
		struct mapping_list *list = slot->pointer;

		if (list->arrived_ns + life_ns < oldest_ns) {
			vec_push(&gone, slot->key);
			free(list);
		}
	}
	vec_for_each(key, &gone)
		map_remove(lists, *key);
	if (!lists->count)
		map_free(lists);
}

void deferred_map_lists_expire(struct deferred_map_lists *all,
			       uint64_t oldest_ns)
{
	expire(&all->by_request_id, DEFERRED_MAPS_PATIENCE_NS, oldest_ns);
	expire(&all->by_pid,
	       all->by_pid.count > MAX_HISTORIES ? DEFERRED_MAPS_PATIENCE_NS :
						   HISTORY_NS,
	       oldest_ns);
}
