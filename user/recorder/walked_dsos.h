/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DSOs that hold a runtime whose frames the reader walks. */
#ifndef EHPROF_RECORDER_WALKED_DSOS_H
#define EHPROF_RECORDER_WALKED_DSOS_H

#include "recorder/dso_cache.h"
#include "runtimes/runtimes.h"

/* Looks for such a runtime. It is called without the cache's lock, and takes that. */
void walked_dsos_search(struct dso_cache *cache, struct dso *dso,
			struct elf_file *elf, struct runtimes *runtimes);
/*
 * Uploads @table but for the code that is walked. The module so stops there, sends a
 * stack copy and wakes the reader.
 */
void walked_dsos_upload(struct backend *backend, const struct dso *dso,
			const struct ehprof_upload *table);
/* Whether @frame, which is in @dso, is walked. */
bool walked_dsos_hold(const struct dso *dso, uint64_t frame);
/* Narrows @mapping, of @dso, so that it has @address and no code that is walked. */
void walked_dsos_narrow(const struct dso *dso, uint64_t address,
			struct ehprof_exec_mapping *mapping);

#endif
