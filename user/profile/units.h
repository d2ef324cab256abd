/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a profile's values is shown, and the words for its amounts. */
#ifndef EHPROF_PROFILE_UNITS_H
#define EHPROF_PROFILE_UNITS_H

#include "profile/profile.h"
#include "util/buf.h"

/* The unit of folded text whose counts have fractions. */
#define UNIT_THOUSANDTHS "thousandths"
#define AMOUNT_SIZE 32

struct view {
	const struct profile *profile;
	uint32_t value;
	/* In a comparison, value 0 is the base's, to be multiplied by the scale. */
	bool compared;
	double base_scale;
	const char *title; /* may be NULL */
	const char *caveat; /* about a comparison; may be NULL */
};

/* Shows the default value. */
struct view view_of(const struct profile *profile);
const char *view_type(const struct view *view);
const char *view_unit(const struct view *view);

/* A sample's value in the base, not yet scaled; 0 outside a comparison. */
static inline int64_t view_base(const struct view *view, size_t sample)
{
	return view->compared ? profile_value(view->profile, sample, 0) : 0;
}

int64_t view_scale_base(const struct view *view, int64_t base);
/* Such as "1.25s", "3.00MiB" or "17". Returns @text. */
const char *view_amount(const struct view *view, int64_t value,
			char text[AMOUNT_SIZE]);
/* Adds a line's worth of totals, such as "1.25s cpu, 125 samples in 10.00s". */
void view_describe(const struct view *view, struct buf *out);

static inline double percent_of(int64_t part, int64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
