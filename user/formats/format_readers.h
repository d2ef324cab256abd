/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The parts behind profile_read.h. A reader fills a new profile, which is of no use
 * after an error.
 */
#ifndef EHPROF_FORMATS_FORMAT_READERS_H
#define EHPROF_FORMATS_FORMAT_READERS_H

#include "formats/read_options.h"
#include "formats/text_span.h"
#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

/* One input that is being read. */
struct import {
	const struct read_options *opts;
	struct profile *profile;
	struct buf notes; /* lines about what was left out */
	size_t nr_bad_lines, first_bad_line; /* that were skipped */
};

/* Fails with "line @number @problem", unless bad lines are to be skipped. */
struct error *import_bad_line(struct import *import, size_t number,
			      const char *problem, struct span text);

struct error *pprof_read(struct import *import, const uint8_t *data,
			 size_t size);

/* Whether the first line that is not blank ends in a count. */
bool folded_detect(struct span text);
struct error *folded_read(struct import *import, struct span text);

bool perf_script_detect(struct span text);
struct error *perf_script_read(struct import *import, struct span text);

/* What gperftools writes, and Go and Google's Java agent wrote, before pprof. */
bool legacy_cpu_detect(struct span data);
struct error *legacy_cpu_read(struct import *import, struct span data);
bool legacy_text_detect(struct span text);
struct error *legacy_text_read(struct import *import, struct span text);

/* What @data is and how to convert it, if it is known but not read; or NULL. */
const char *foreign_format_advice(struct span data);

#endif
