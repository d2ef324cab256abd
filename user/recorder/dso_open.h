/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the file of a DSO, on a thread that may wait for it. */
#ifndef EHPROF_RECORDER_DSO_OPEN_H
#define EHPROF_RECORDER_DSO_OPEN_H

#include "recorder/dso_cache.h"

/* The file of a DSO, as one job has it open. */
struct dso_reader {
	struct dso_cache *cache;
	struct dso *dso;
	struct elf_file *elf;
	unsigned long errors_before; /* elf_file_read_errors() as the run began */
	bool open_failed;
	bool opening, has_file; /* these two are guarded by the cache's lock */
};

static inline bool succeeded(struct error *err)
{
	error_free(err);
	return !err;
}

/*
 * Attaches the file and publishes its headers. Needs the lock, and lets go of it
 * meanwhile. Sets @expired if the DSO is better started afresh than given up.
 */
bool dso_open(struct dso_reader *reader, bool *expired);
/* Takes @fd. Must be called without the lock. */
bool dso_open_attach(struct dso_reader *reader, int fd);
/* Whether an open or a read has failed in this run. */
bool dso_open_met_error(const struct dso_reader *reader);
/* Whether what this run has read is of the very file that was sampled. */
bool dso_open_is_intact(const struct dso_reader *reader);

#endif
