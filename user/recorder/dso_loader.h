/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has DSOs read on threads of its own. Each call needs the cache's lock. */
#ifndef EHPROF_RECORDER_DSO_LOADER_H
#define EHPROF_RECORDER_DSO_LOADER_H

#include "recorder/dso_jobs.h"

struct dso_loader {
	struct dso_cache *cache;
	struct work_pool pool;
	struct job_context context;
};

/* @loader must be all zero. */
void dso_loader_init(struct dso_loader *loader, struct dso_cache *cache,
		     const struct recorder_options *opts,
		     struct runtimes *runtimes);
/* Frees all jobs. Returns false, and frees nothing, if a thread is stuck. */
bool dso_loader_close(struct dso_loader *loader);

/* Has the address of @frame, which is new to @dso, described and symbolized. */
void dso_loader_want_address(struct dso_loader *loader, struct dso *dso,
			     uint64_t frame);
/* Has the unwind table for @frame loaded, into the backend too. */
void dso_loader_want_table(struct dso_loader *loader, uint64_t frame);
void dso_loader_want_headers(struct dso_loader *loader, struct dso *dso);
/* Whether more headers or tables of @dso are still to come. */
bool dso_loader_is_pending(const struct dso *dso);
/* Whether work asked for by @since_ns is unfinished and not given up on. */
bool dso_loader_is_behind(const struct dso_loader *loader, uint64_t since_ns);

/*
 * Closes idle files, and frees what has gone unused since @horizon_ns. The oldest
 * waiting stack copy arrived at @copies_ns. Returns whether any id was freed.
 */
bool dso_loader_sweep(struct dso_loader *loader, uint64_t horizon_ns,
		      uint64_t copies_ns);

#endif
