/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has DSOs read on threads of its own. Each call needs the cache's lock. */
#ifndef EHPROF_RECORDER_DSO_LOADER_H
#define EHPROF_RECORDER_DSO_LOADER_H

#include "recorder/dso_jobs.h"

struct dso_loader {
	struct dso_cache *cache;
	struct work_pool pool;
	struct job_context context;
	uint64_t started_ns;
	uint64_t hurried_until_ns; /* work asked for by then is not put off */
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
/* Has the table for @frame loaded, which a sample at @missed_ns has lacked. */
void dso_loader_want_table(struct dso_loader *loader, uint64_t frame,
			   uint64_t missed_ns);
void dso_loader_want_headers(struct dso_loader *loader, struct dso *dso);
/* Starts the work that was put off, and waits until some work has ended. */
void dso_loader_wait(struct dso_loader *loader, uint64_t most_ns);
/* Whether more headers or tables of @dso are still to come. */
bool dso_loader_is_pending(const struct dso *dso);
/* Whether the tables that are wanted wait for a CPU, and not for a file. */
bool dso_loader_is_working(const struct dso_loader *loader);
/* Whether work asked for by @since_ns is unfinished and not given up on. */
bool dso_loader_is_behind(const struct dso_loader *loader, uint64_t since_ns);

/*
 * Closes idle files, and frees what has gone unused since @horizon_ns. The oldest
 * waiting stack copy arrived at @copies_ns. Returns whether any id was freed.
 */
bool dso_loader_sweep(struct dso_loader *loader, uint64_t horizon_ns,
		      uint64_t copies_ns);

#endif
