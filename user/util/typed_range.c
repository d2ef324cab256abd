// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns two typed times into a range, by the time that the profiles cover. */
#include "util/typed_time.h"

#include "util/buf.h"
#include "util/clock.h"

#define SECOND_NS ((int64_t)NS_PER_SECOND)
#define HOUR_NS (3600 * SECOND_NS)
/* A range past midnight that is longer was more likely typed the wrong way round. */
#define LONGEST_NIGHT_NS (12 * HOUR_NS)
/* A time outside the profiles is on their day, unless the next day's is this near. */
#define NEARBY_NS (6 * HOUR_NS)

static struct tm date_at(const struct typed_time *time, int64_t ns)
{
	time_t seconds = (time_t)(ns / SECOND_NS +
				  (time->has_zone ? time->zone_seconds : 0));
	struct tm date = { 0 };

	(time->has_zone ? gmtime_r : localtime_r)(&seconds, &date);
	return date;
}

/*
 * The moments at which clocks showed @time on @date, moved by @days. There are none
 * or two when clocks change; even with none, the first is within an hour.
 */
static int moments_on(const struct typed_time *time, struct tm date, int days,
		      int64_t moments[2])
{
	struct tm wanted = time->civil;
	int64_t shown;
	int count = 0;

	wanted.tm_year = date.tm_year;
	wanted.tm_mon = date.tm_mon;
	wanted.tm_mday = date.tm_mday + days;
	shown = timegm(&wanted);
	moments[0] = (shown - time->zone_seconds) * SECOND_NS + time->ns;
	if (time->has_zone)
		return 1;
	/* The zone's offset is that of the day before, or of the day after. */
	for (int side = -1; side <= 1; side += 2) {
		long offset =
			date_at(time, shown * SECOND_NS + side * 24 * HOUR_NS)
				.tm_gmtoff;
		int64_t moment = (shown - offset) * SECOND_NS + time->ns;

		if (!count)
			moments[0] = moment;
		if (date_at(time, moment).tm_gmtoff == offset &&
		    (!count || moment != moments[0]))
			moments[count++] = moment;
	}
	return count;
}

static int64_t moment_on(const struct typed_time *time, struct tm date,
			 int days)
{
	int64_t moments[2];

	moments_on(time, date, days, moments);
	return moments[0];
}

static bool is_within(int64_t ns, struct time_range span)
{
	return ns >= span.since_ns && ns < span.until_ns;
}

static struct error *settle(const struct typed_time *time, struct tm date,
			    int days, struct time_range span, int64_t *ns)
{
	int64_t moments[2];
	int count = moments_on(time, date, days, moments);

	*ns = moments[0];
	/* Where clocks jump at midnight, the day still starts. */
	if (!count && !time->civil.tm_hour && !time->civil.tm_min)
		*ns = MAX(*ns, moment_on(time, date, days - 1) + 24 * HOUR_NS);
	else if (!count)
		return error_usage(
			"--%s %s: clocks went forward past that time: add a zone, such as UTC or +02:00",
			time->flag, time->text);
	if (count < 2)
		return NULL;
	if (is_within(moments[0], span) == is_within(moments[1], span))
		return error_usage(
			"--%s %s: clocks went back, and showed that time twice: add a zone, such as UTC or +02:00",
			time->flag, time->text);
	*ns = moments[is_within(moments[1], span)];
	return NULL;
}

static struct error *resolve_dated(const struct typed_time *time,
				   struct time_range span, int64_t *ns)
{
	struct tm date = time->civil;

	if (time->kind == TIME_FROM_START || time->kind == TIME_ABSOLUTE) {
		*ns = time->ns +
		      (time->kind == TIME_FROM_START ? span.since_ns : 0);
		return NULL;
	}
	if (time->kind == TIME_WITHOUT_YEAR) {
		struct tm end = date_at(time, span.until_ns);

		/* The nearest such date. */
		date.tm_year = end.tm_year + (end.tm_mon - date.tm_mon) / 7;
	}
	return settle(time, date, 0, span, ns);
}

/* Takes the last day on which the profiles cover @time. */
static struct error *resolve_alone(const struct typed_time *time,
				   struct time_range span, int64_t *ns,
				   bool *chose_day)
{
	struct tm date = date_at(time, span.until_ns - 1);
	int days = moment_on(time, date, 0) < span.until_ns ? 0 : -1;
	int64_t last_ns = moment_on(time, date, days);
	int64_t early_ns = span.since_ns - last_ns;
	int64_t late_ns = moment_on(time, date, days + 1) - span.until_ns;

	if (early_ns <= 0)
		*chose_day = moment_on(time, date, days - 1) >= span.since_ns;
	else if (MIN(early_ns, late_ns) <= NEARBY_NS)
		days += late_ns < early_ns;
	else
		days = 0;
	return settle(time, date, days, span, ns);
}

/* Puts @time on the day of the other end, or across midnight by @direction. */
static struct error *resolve_beside(const struct typed_time *time,
				    int64_t other_ns, int direction,
				    struct time_range span, int64_t *ns)
{
	struct tm date = date_at(time, other_ns);
	int64_t same_ns = (moment_on(time, date, 0) - other_ns) * direction;
	int64_t across_ns =
		(moment_on(time, date, direction) - other_ns) * direction;

	return settle(
		time, date,
		same_ns <= 0 && across_ns <= LONGEST_NIGHT_NS ? direction : 0,
		span, ns);
}

static bool has_date(const struct typed_time *time)
{
	return time->kind != TIME_NOT_GIVEN && time->kind != TIME_WITHOUT_DATE;
}

static struct error *check_clock(const struct typed_time *time,
				 struct time_range span)
{
	if (time->kind <= TIME_FROM_START || span.since_ns >= SECOND_NS)
		return NULL;
	return error_new(
		"--%s %s: the profile does not say at what time of day it began: use +SECONDS from its start",
		time->flag, time->text);
}

struct error *typed_range_resolve(const struct typed_time *since,
				  const struct typed_time *until,
				  struct time_range span,
				  struct time_range *out, bool *chose_day)
{
	*out = (struct time_range){ -LATEST_TIME_NS, INT64_MAX };
	*chose_day = false;
	TRY(check_clock(since, span));
	TRY(check_clock(until, span));
	if (has_date(since))
		TRY(resolve_dated(since, span, &out->since_ns));
	if (has_date(until))
		TRY(resolve_dated(until, span, &out->until_ns));
	if (since->kind == TIME_WITHOUT_DATE)
		TRY(has_date(until) ? resolve_beside(since, out->until_ns, -1,
						     span, &out->since_ns) :
				      resolve_alone(since, span, &out->since_ns,
						    chose_day));
	if (until->kind == TIME_WITHOUT_DATE)
		TRY(since->kind ? resolve_beside(until, out->since_ns, 1, span,
						 &out->until_ns) :
				  resolve_alone(until, span, &out->until_ns,
						chose_day));
	if (out->since_ns < out->until_ns)
		return NULL;
	return error_usage(
		"--%s %s is not after --%s %s%s", until->flag, until->text,
		since->flag, since->text,
		until->kind == TIME_FROM_START ?
			": +SECONDS counts from the profile's start" :
		has_date(since) && has_date(until) ?
			"" :
			": swap them, or give both a date");
}

static void add_moment(struct buf *out, const char *word, int64_t seconds,
		       bool is_dated)
{
	struct tm local =
		date_at(&(struct typed_time){ 0 }, seconds * SECOND_NS);
	char text[48];

	strftime(text, sizeof(text), "%F %T %z", &local);
	buf_printf(out, "%s%s ", out->size ? " " : "", word);
	if (is_dated)
		buf_add_text(out, text);
	else
		buf_printf(out, "+%lld", (long long)seconds);
}

char *time_range_text(struct time_range range, struct time_range span)
{
	bool is_dated = span.since_ns >= SECOND_NS;
	struct buf out = { 0 };

	if (range.since_ns > -LATEST_TIME_NS)
		add_moment(&out, "from", range.since_ns / SECOND_NS, is_dated);
	if (range.until_ns < INT64_MAX)
		add_moment(&out, "until",
			   (range.until_ns - 1 - !is_dated) / SECOND_NS + 1,
			   is_dated);
	return buf_take(&out);
}
