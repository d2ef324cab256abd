/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reader knows of the module's objects, and the work on them. */
#ifndef EHPROF_RECORDER_DSO_CACHE_H
#define EHPROF_RECORDER_DSO_CACHE_H

#include "ehprof/ioctl.h"
#include "elf/needed.h"
#include "cfi/unwind_tables.h"
#include "symbols/symbolizer.h"
#include "util/map.h"
#include "util/vec.h"

struct recorder;

typedef VEC(uint64_t) offsets_t;

/* One address that a stack has in an object. */
struct site {
	struct address_info facts;
	uint64_t used_ns;
	uint32_t nr_frames;
	struct source_frame *frames;
};

/*
 * Each object has two jobs, with a copy of the ELF state each, so that slow
 * debug information never holds up unwind data.
 */
enum job_kind {
	JOB_TABLES,
	JOB_NAMES,
	NR_JOB_KINDS
};

struct job {
	struct dso *known;
	enum job_kind kind;
	offsets_t sites; /* that wait for this job */
	bool queued, running, opening;
	bool has_file, has_state;
	unsigned int read_errors; /* runs in a row that met one */
	uint64_t asked_ns; /* when its oldest waiting work came, or 0 */
	uint64_t working_ns; /* likewise for the work in hand */
	uint64_t changed_ns; /* when it last began or ended */

	/* For the thread that runs the job. */
	struct elf_file *elf;
	unsigned long errors_before; /* elf_file_read_errors() as the run began */
	bool open_failed;
};

struct kept_chunk {
	struct unwind_table *chunk;
	uint64_t uploaded_ns;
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
	bool released; /* the module has forgotten it */
	bool failed; /* its bytes cannot be had */
	uint64_t retry_ns; /* when to start afresh after errors, or 0 */
	struct map sites; /* by the offset in a frame */
	size_t nr_counted_sites; /* in the recorder's total */
	VEC(struct kept_chunk) chunks;
	offsets_t wanted; /* offsets whose chunks are needed */
	struct job jobs[NR_JOB_KINDS];
	int passed_fd; /* from the first job to the second, or -1 */

	/* Set when it is first read. */
	bool has_headers;
	struct needed needed;
	VEC(struct elf_segment) segments; /* the executable ones */
	uint64_t lead; /* a frame's offset less this is a file offset */
	bool is_program;
	char build_id[BUILD_ID_SIZE];

	/* Set by the first job, before the second can run. */
	uint64_t elf_start; /* in the file, if that is an archive */
	void *unpacked; /* the program that a packed one holds */
	size_t unpacked_size; /* written under the lock, before it is allocated */
	uint64_t stub_end; /* the address where the packer's code ends */

	/* For the thread that runs each job. */
	struct unwind_tables *tables;
	struct symbolizer *symbols;
	size_t symbol_bytes;
	bool has_identity;
	struct map strings; /* that the sites' frames point to */
};

/* dso_cache.c. All of it needs the recorder's lock. */
/* Adds the object if it is new, and marks it as used. */
struct dso *dso_cache_get(struct recorder *rec, uint32_t id);
/* Has the place of @frame described and named, unless it has been. */
void dso_cache_note_frame(struct recorder *rec, uint64_t frame);
struct kept_chunk *dso_cache_find_chunk(struct dso *known, uint64_t offset);
void dso_cache_want_headers(struct recorder *rec, struct dso *known);
/* Has the chunk with @offset loaded, into the module too. */
void dso_cache_want_chunk(struct recorder *rec, struct dso *known,
			  uint64_t offset);
void dso_cache_keep_chunk(struct recorder *rec, struct dso *known,
			  struct unwind_table *chunk);
void dso_cache_release(struct recorder *rec, struct dso *known);
/* Closes idle files, and frees what has been unused since @horizon_ns. */
void dso_cache_sweep(struct recorder *rec, uint64_t horizon_ns);
void dso_cache_free_all(struct recorder *rec);

/* loader_threads.c. These need the lock too, and the waiting ones let go of it. */
void loaders_queue(struct recorder *rec, struct job *job);
/* Whether work asked for by @since_ns is unfinished and not given up on. */
bool loaders_are_behind(const struct recorder *rec, uint64_t since_ns);
/* Returns false if a thread is stuck in a file system and cannot be ended. */
bool loaders_stop(struct recorder *rec);

/* dso_loader.c. Called with the lock, which it lets go of while it reads. */
void job_run(struct recorder *rec, struct job *job);
/* Frees all that the job's thread keeps. Needs no lock. */
void job_free_state(struct job *job);

#endif
