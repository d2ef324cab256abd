/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes some of the history as pprof. */
#ifndef EHPROF_SERVICE_HISTORY_HISTORY_PPROF_H
#define EHPROF_SERVICE_HISTORY_HISTORY_PPROF_H

#include <sys/types.h>

#include "service/history/history_state.h"
#include "util/error.h"

/* A zero or NULL takes everything. */
struct history_query {
	uint64_t last_ns; /* counted back from the history's end */
	uint64_t interval;
	pid_t pid;
	const char *process;
	const char *comment; /* for the profile to carry */
};

struct history_extract {
	struct buf pprof; /* compressed */
	int64_t time_ns, duration_ns; /* by the clock as it is now */
	uint64_t nr_samples;
	bool is_thinned;
};

static inline void history_extract_free(struct history_extract *extract)
{
	buf_free(&extract->pprof);
}

/* Fails with ENOENT if the history does not have the query's interval. */
struct error *history_pprof(const struct history *history,
			    const struct history_query *query,
			    struct history_extract *out);
/* Appends to @out, uncompressed, and dated by CLOCK_BOOTTIME. */
void history_pprof_of_chunk(const struct history *history,
			    const struct chunk *chunk, struct buf *out);

#endif
