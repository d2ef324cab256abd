// SPDX-License-Identifier: GPL-2.0-or-later
/* Amounts and totals, as people read them. */
#include "profile/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"

/* For each unit, from the largest step down. */
static const struct step {
	const char *unit;
	double size;
	const char *suffix;
} steps[] = {
	{ "nanoseconds", 1e9, "s" },  { "nanoseconds", 1e6, "ms" },
	{ "nanoseconds", 1e3, "us" }, { "nanoseconds", 1, "ns" },
	{ "microseconds", 1e6, "s" }, { "microseconds", 1e3, "ms" },
	{ "microseconds", 1, "us" },  { "milliseconds", 1e3, "s" },
	{ "milliseconds", 1, "ms" },  { "seconds", 1, "s" },
	{ "bytes", 1 << 30, "GiB" },  { "bytes", 1 << 20, "MiB" },
	{ "bytes", 1 << 10, "KiB" },  { "bytes", 1, "B" },
};

struct view view_of(const struct profile *profile)
{
	return (struct view){ profile, profile_default_value(profile),
			      .base_scale = 1 };
}

const char *view_type(const struct view *view)
{
	return profile_string(view->profile,
			      view->profile->types[view->value].name);
}

const char *view_unit(const struct view *view)
{
	return profile_string(view->profile,
			      view->profile->types[view->value].unit);
}

int64_t view_scale_base(const struct view *view, int64_t base)
{
	double most = (double)(PROFILE_MAX_TOTAL - 1024);

	if (view->base_scale == 1)
		return base;
	return llround(
		fmax(-most, fmin(most, (double)base * view->base_scale)));
}

static const char *amount(const char *unit, int64_t value,
			  char text[AMOUNT_SIZE])
{
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const struct step *step = &steps[i];

		if (fabs((double)value) < step->size ||
		    strcmp(unit, step->unit) != 0)
			continue;
		snprintf(text, AMOUNT_SIZE, "%.*f%s", step->size > 1 ? 2 : 0,
			 (double)value / step->size, step->suffix);
		return text;
	}
	if (!strcmp(unit, UNIT_THOUSANDTHS))
		snprintf(text, AMOUNT_SIZE, "%.3f", (double)value / 1000);
	else
		snprintf(text, AMOUNT_SIZE, "%" PRId64, value);
	return text;
}

const char *view_amount(const struct view *view, int64_t value,
			char text[AMOUNT_SIZE])
{
	return amount(view_unit(view), value, text);
}

void view_describe(const struct view *view, struct buf *out)
{
	const struct profile *profile = view->profile;
	int samples = profile_find_type(profile, "samples");
	char text[AMOUNT_SIZE];

	buf_printf(out, "%s ",
		   view_amount(view, profile_total(profile, view->value),
			       text));
	text_add_printable(out, view_type(view));
	if (view->compared) {
		buf_printf(out, ", against %s in the base",
			   view_amount(view, profile_total(profile, 0), text));
		if (view->base_scale != 1)
			buf_printf(out, " (scaled by %.3g)", view->base_scale);
		if (view->caveat)
			buf_printf(out, "; %s", view->caveat);
		return;
	}
	if (samples >= 0 && (uint32_t)samples != view->value) {
		int64_t count = profile_total(profile, (uint32_t)samples);

		buf_printf(out, ", %" PRId64 " sample%s", count,
			   count == 1 ? "" : "s");
	}
	if (profile->duration_ns > 0)
		buf_printf(out, " in %s",
			   amount("nanoseconds", profile->duration_ns, text));
	if (profile->time_ns >= (int64_t)NS_PER_SECOND)
		buf_printf(out, ", from %s",
			   UTC_TEXT("%F %T UTC", profile->time_ns));
}
