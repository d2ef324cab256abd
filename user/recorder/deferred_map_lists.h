/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mappings that were listed after their sample, and how far each can be trusted. */
#ifndef EHPROF_RECORDER_DEFERRED_MAP_LISTS_H
#define EHPROF_RECORDER_DEFERRED_MAP_LISTS_H

#include "recorder/dso_cache.h"
#include "util/clock.h"

/* How long a stack copy waits for its list, and a list for its copies. */
#define DEFERRED_MAPS_PATIENCE_NS (2 * NS_PER_SECOND)

/* All zero is empty. */
struct deferred_map_lists {
	struct map by_request_id;
	struct map by_pid; /* the latest list of each process */
};

void deferred_map_lists_add(struct deferred_map_lists *all,
			    const struct ehprof_mappings *record,
			    uint64_t now_ns);
bool deferred_map_lists_have(const struct deferred_map_lists *all,
			     uint32_t request_id);
/* A copy of that list, which must have come, with no check of its mappings. */
struct ehprof_mapping *
deferred_map_lists_copy(const struct deferred_map_lists *all,
			uint32_t request_id, size_t *count);
/*
 * Gives the mapping that held @address at @sample, or EHPROF_STOP_NO_MAPPING, or
 * EHPROF_STOP_LOCK_BUSY if it is not sure. It may become sure once it has the
 * headers of the DSO that it leaves in @unread.
 */
enum ehprof_stop_reason
deferred_map_lists_find(struct dso_cache *dsos,
			const struct deferred_map_lists *all,
			const struct ehprof_sample *sample, uint32_t request_id,
			uint64_t address, const struct ehprof_mapping **mapping,
			struct dso **unread);
/* Frees the lists that no copy which arrived from @oldest_ns on can need. */
void deferred_map_lists_expire(struct deferred_map_lists *all,
			       uint64_t oldest_ns);

#endif
