/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reader has learnt of each DSO: its unwind tables and its addresses. */
#ifndef EHPROF_RECORDER_DSO_CACHE_H
#define EHPROF_RECORDER_DSO_CACHE_H

#include "backend/backend.h"
#include "cfi/unwind_tables.h"
#include "elf/needed.h"
#include "recorder/function_spans.h"
#include "recorder/recorder_limits.h"
#include "runtimes/code_ranges.h"
#include "symbols/symbolizer.h"
#include "util/map.h"
#include "util/thread.h"
#include "util/vec.h"

/* Marks an offset as a variable's. It counts on from the code, as memory does. */
#define DSO_DATA_OFFSET (1ULL << 38)

/* One address that a stack has in a DSO. */
struct symbolized_address {
	struct address_info info;
	uint64_t used_ns;
	uint32_t nr_frames;
	bool is_named; /* @frames are final, even if there are none */
	struct source_frame *frames;
};

struct cached_table {
	struct unwind_table *table;
	uint64_t uploaded_ns;
	bool is_evicted; /* a later sample showed that the backend lacks it */
};

struct dso {
	/* Fixed. */
	uint32_t id, kind, isa, device;
	struct process_user user; /* who was first seen running it */
	uint64_t size;
	uint64_t mapped_offset; /* these two are of the mapping that it was seen by */
	uint32_t protection;

	char *path;
	bool has_path; /* else @path only stands in for one */
	uint64_t used_ns;
	bool released; /* the backend has forgotten it */
	bool failed; /* its bytes cannot be had */
	uint64_t retry_ns; /* when to start afresh after errors, or 0 */
	struct map addresses; /* by the offset in a frame */
	uint64_t expiry_due_ns; /* when to look for unused ones, or 0 */
	size_t nr_counted_addresses; /* in the cache's total */
	function_spans_t spans; /* stand in for the leaf addresses within them */
	VEC(struct cached_table) tables; /* in order */

	/* The loader's. */
	struct dso_jobs *jobs;
	uint64_t pending_ns; /* when its oldest unfinished work came, as of a sweep */
	struct map strings; /* that the addresses' frames point to */
	/* Holds the older addresses, frames and strings. The rest have a block each. */
	void *packed;
	size_t packed_size;

	/* Set when it is first read. */
	bool has_headers;
	struct needed needed;
	VEC(struct elf_segment) segments; /* the executable ones */
	uint64_t offset_bias; /* a frame's offset less this is a file offset */
	bool is_program;
	char build_id[BUILD_ID_SIZE];

#if WITH_WALKERS
	/* Set before its first table is loaded. */
	bool knows_walker; /* it has been searched for a runtime that has one */
	struct code_ranges *walked_code; /* or NULL */
#endif

	/* Set by the first job, before the second can run. */
	uint64_t elf_start; /* in the file, if that is an archive */
	void *unpacked; /* the program that a packed one holds */
	size_t unpacked_size; /* written under the lock, before it is allocated */
	uint64_t stub_end; /* the address where the packer's code ends */
};

struct dso_cache {
	/* Set by the owner. The rest is zero at first. */
	pthread_mutex_t *lock; /* guards the cache, and is held for each call */
	struct backend *backend;
	const struct recorder_limits *limits;
	int wake_fd; /* an eventfd, for dso_cache_announce() */
	uint64_t now_ns; /* as of the latest drain */

	struct map by_id;
	/* Those that the backend has, and until the next sweep, had. */
	VEC(struct dso *) registered;
	size_t nr_registered, nr_addresses, table_bytes;
	uint64_t nr_headers_read; /* of DSOs, ever */
	uint64_t nr_announced;
	uint64_t pruned_for_ns; /* the horizon at the last try */
};

/* musl keeps small blocks on pages of their own, so packing would gain nothing. */
#ifdef __GLIBC__
#define DSO_PACKS_NAMES 1
#else
#define DSO_PACKS_NAMES 0
#endif

static inline void dso_free_unless_packed(const struct dso *dso, void *block)
{
	if (!DSO_PACKS_NAMES ||
	    (uintptr_t)block - (uintptr_t)dso->packed >= dso->packed_size)
		free(block);
}

void dso_free_address(const struct dso *dso,
		      struct symbolized_address *address);

/* Its DSOs must have no jobs left. */
void dso_cache_free(struct dso_cache *cache);
/* Adds the DSO if it is new, and marks it as used. */
struct dso *dso_cache_get(struct dso_cache *cache, uint32_t id);
/* Marks the address of @frame as used. Returns its DSO if the address is new. */
struct dso *dso_cache_use_address(struct dso_cache *cache, uint64_t frame);
/* Likewise for a leaf, which is not new if it lies in a known span. */
struct dso *dso_cache_use_leaf(struct dso_cache *cache, uint64_t frame);
struct cached_table *dso_cache_find_table(struct dso *dso, uint64_t offset);
/* Tells the drain thread that a waiting stack copy may be able to go on. */
void dso_cache_announce(struct dso_cache *cache);
/* Takes @table, which has just been uploaded. */
void dso_cache_keep_table(struct dso_cache *cache, struct dso *dso,
			  struct unwind_table *table);
void dso_cache_drop_tables(struct dso_cache *cache, struct dso *dso);

/* Has the backend forget @dso. A later sample starts it afresh, with a new id. */
void dso_cache_release(struct dso_cache *cache, struct dso *dso);
/* These two spare all that was used from @horizon_ns on, as intervals hold it. */
void dso_cache_release_unused(struct dso_cache *cache, uint64_t horizon_ns);
void dso_cache_prune_addresses(struct dso_cache *cache, uint64_t horizon_ns);
/* Frees @dso, which must have no jobs and be registered no more. */
void dso_cache_remove(struct dso_cache *cache, struct dso *dso);

#endif
