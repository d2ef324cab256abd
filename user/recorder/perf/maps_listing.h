/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The code that a process has now, from /proc, with the files looked up. */
#ifndef EHPROF_RECORDER_PERF_MAPS_LISTING_H
#define EHPROF_RECORDER_PERF_MAPS_LISTING_H

#include "recorder/perf/address_space.h"

/* Executable memory whose file may still be being looked up. */
struct pending_range {
	uint64_t start, end;
	struct file_lookup *file; /* NULL for JIT code */
};

/* All zero unless it has been started. Each call needs the lock of the lookups. */
struct maps_listing {
	struct text_lookup *maps;
	bool is_parsed;
	VEC(struct pending_range)
	ranges; /* none if the process could not be read */
};

/* The caller gets the reference to the file. */
struct code_range pending_range_resolve(const struct pending_range *range,
					struct mapped_files *files);
void pending_range_free(struct pending_range *range, struct lookups *lookups);

void maps_listing_start(struct maps_listing *self, struct lookups *lookups,
			uint32_t pid, uint32_t tid);
/* Takes it a step further. Returns true if more is worth waiting for. */
bool maps_listing_must_await(struct maps_listing *self,
			     struct lookups *lookups);
bool maps_listing_is_program(const struct maps_listing *self,
			     const struct pending_range *range);
void maps_listing_free(struct maps_listing *self, struct lookups *lookups);

#endif
