/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The busiest processes of the last interval, and the page that lists them. */
#ifndef EHPROF_SERVICE_SERVER_INDEX_PAGE_H
#define EHPROF_SERVICE_SERVER_INDEX_PAGE_H

#include "profile/profile.h"
#include "util/buf.h"

#define CENSUS_ROWS 50

struct census_row {
	long pid;
	char comm[64], service[128];
	int64_t value;
};

struct census {
	struct census_row rows[CENSUS_ROWS];
	size_t count;
	int64_t total, duration_ns; /* the duration is 0 before the first */
	const char *event;
};

/* Counts by LABEL_TOP_PROCESS, and returns a copy of @profile without that label. */
struct profile *census_count(const struct profile *profile,
			     struct census *census);
void census_write_page(const struct census *census, struct buf *out);

#endif
