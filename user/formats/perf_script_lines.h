/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Splits the output of `perf script` into samples. Each starts with a line of
 *
 *	COMM [PID/]TID [CPU] TIME: PERIOD EVENT: MORE
 *
 * from which -F may have left out any field. Lines of "ADDRESS SYMBOL (FILE)"
 * follow, leaf first. With no call graph, the one frame stands in MORE.
 */
#ifndef EHPROF_FORMATS_PERF_SCRIPT_LINES_H
#define EHPROF_FORMATS_PERF_SCRIPT_LINES_H

#include "formats/format_readers.h"

struct perf_frame {
	uint64_t address;
	struct span symbol, file; /* each may be empty */
	bool inlined;
};

struct perf_sample {
	struct span comm, event; /* each may be empty */
	int64_t pid, tid, time_ns, period; /* each is -1 if it is missing */
	size_t line;
};

struct perf_script {
	struct import *import; /* for bad lines */
	struct span rest;
	size_t line; /* the number of the last one taken */
	bool has_files; /* some frame has named its file */

	struct perf_sample sample;
	VEC(struct perf_frame) frames; /* of @sample */
};

/* Moves to the next sample, and clears @found at the end. */
struct error *perf_script_next(struct perf_script *script, bool *found);
void perf_script_free(struct perf_script *script);

#endif
