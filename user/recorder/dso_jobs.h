/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The work that a loader thread does on one DSO. */
#ifndef EHPROF_RECORDER_DSO_JOBS_H
#define EHPROF_RECORDER_DSO_JOBS_H

#include "recorder/dso_open.h"
#include "recorder/recorder_options.h"
#include "runtimes/runtimes.h"
#include "util/work_pool.h"

typedef VEC(uint64_t) offsets_t;

/* What all jobs share. The cache's lock guards it. */
struct job_context {
	struct work_pool *pool;
	const struct recorder_options *opts;
	struct runtimes *runtimes;
	size_t symbol_bytes;
	uint64_t cpu_ns; /* all that the reader had used, as of a recent job */
};

struct job {
	struct work work;
	struct dso_reader reader;
	offsets_t offsets; /* of the addresses that wait for this job */
	bool has_state;
	unsigned int read_errors; /* runs in a row that met one */
	uint64_t asked_ns; /* when its oldest waiting work came, or 0 */
	uint64_t working_ns; /* likewise for the work in hand */
	clockid_t clock; /* the CPU time of the thread that runs it */
	uint64_t clock_at_start_ns;
};

/*
 * Each DSO has two jobs, with a copy of the ELF state each, so that slow debug
 * information never holds up unwind tables.
 */
struct dso_jobs {
	struct job_context *context;
	struct job tables, names;
	offsets_t wanted; /* offsets whose unwind tables are needed */
	bool is_loading; /* some that were taken from there */
	/* Its DWARF is still to be read, and will still be there in a while. */
	bool names_can_wait;
	int passed_fd; /* from the first job to the second, or -1 */

	/* For the thread that runs each job. */
	struct unwind_tables *unwind_tables;
	struct symbolizer *symbols;
	size_t symbol_bytes;
	bool has_described, has_identity;
};

/* The jobs of @dso, which are made when they are first needed. */
struct dso_jobs *dso_jobs_get(struct job_context *context,
			      struct dso_cache *cache, struct dso *dso);
/* Neither may be running. */
void dso_jobs_free(struct dso_jobs *jobs);
/* Queues @job for work that was asked for at @asked_ns. */
void dso_jobs_ask(struct job *job, uint64_t asked_ns);
/* Needs the lock, and lets go of it while it reads. With no work, it closes the file. */
void dso_jobs_run(struct job *job);

#endif
