/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of a program's code can be unwound and named. */
#ifndef EHPROF_CHECK_COVERAGE_H
#define EHPROF_CHECK_COVERAGE_H

#include <sys/types.h>

#include "cfi/unwind_tables.h"
#include "util/buf.h"
#include "util/vec.h"

struct coverage {
	char *path;
	char *real_path; /* without symlinks, in the process's root; may be NULL */
	char *problem; /* if set, the rest is unknown */
	enum ehprof_isa isa;
	char build_id[129];
	uint64_t bytes[NR_RULE_ORIGINS], code_bytes;
	double named_share;
	/* Why the code without tables was not analysed, or NULL. */
	const char *not_derived;
	char *debug_package; /* or NULL */
};

struct coverages {
	VEC(struct coverage) list;
	const char
		*install_command; /* for the debug packages, if there are any */
};

/* Start-up code and stubs leave every program a little short of 100%. */
#define GOOD_SHARE 0.95

static inline bool coverage_lacks_names(const struct coverage *file)
{
	return !file->problem && file->named_share < GOOD_SHARE;
}

void coverages_free(struct coverages *all);
struct error *coverages_add_file(struct coverages *all, const char *path);
/* Adds each file that @pid has mapped as code. */
struct error *coverages_add_process(struct coverages *all, pid_t pid);

void coverages_write_text(const struct coverages *all, struct buf *out);
void coverages_write_json(const struct coverages *all, struct buf *out);

#endif
