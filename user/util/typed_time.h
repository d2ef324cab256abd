/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Times as people type them. Those with no zone are local. */
#ifndef EHPROF_UTIL_TYPED_TIME_H
#define EHPROF_UTIL_TYPED_TIME_H

#include <time.h>

#include "util/error.h"

/* In the year 2106. Two such numbers add up without overflow. */
#define LATEST_TIME_NS ((int64_t)UINT32_MAX * 1000000000)

/* Nanoseconds since 1970. The end is not a part of it. */
struct time_range {
	int64_t since_ns, until_ns;
};

struct typed_time {
	enum {
		TIME_NOT_GIVEN,
		TIME_FROM_START, /* @ns after the profile's */
		TIME_ABSOLUTE, /* @ns */
		/* These are @ns after @civil. */
		TIME_DATED,
		TIME_WITHOUT_YEAR,
		TIME_WITHOUT_DATE,
	} kind;
	int64_t ns;
	struct tm civil;
	bool has_zone;
	long zone_seconds; /* east of UTC */
	const char *flag, *text; /* for messages */
};

/* Borrows @flag, which is without its dashes, and @text. */
struct error *typed_time_parse(const char *flag, const char *text,
			       struct typed_time *out);
/*
 * Fills in what was not typed from @span, the time that the profiles cover. Sets
 * @chose_day if a time with no date lies in it on several days: the last is taken.
 */
struct error *typed_range_resolve(const struct typed_time *since,
				  const struct typed_time *until,
				  struct time_range span,
				  struct time_range *out, bool *chose_day);
/*
 * Such as "from 2026-05-04 14:03:00 +0200 until ...", widened to whole seconds. If
 * @span has no date, "from +0 until +5". The caller frees it.
 */
char *time_range_text(struct time_range range, struct time_range span);

#endif
