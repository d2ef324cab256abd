// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses one time as people type it. */
#include "util/typed_time.h"

#include <ctype.h>
#include <strings.h>

#include "util/clock.h"

#define MAX_ZONE_HOURS 14

static void skip_spaces(const char **at)
{
	*at += strspn(*at, " \t");
}

/* Takes @word in either case, unless more letters follow it. */
static bool take_word(const char **at, const char *word)
{
	size_t size = strlen(word);

	skip_spaces(at);
	if (!size || strncasecmp(*at, word, size) != 0 ||
	    isalpha((unsigned char)(*at)[size]))
		return false;
	*at += size;
	return true;
}

static bool take_digits(const char **at, int least, int most, int *number)
{
	int count = 0;

	for (*number = 0; count < most && isdigit((unsigned char)(*at)[count]);)
		*number = *number * 10 + ((*at)[count++] - '0');
	if (count >= least)
		*at += count;
	return count >= least;
}

/* Takes ".25", if it is there, as nanoseconds. */
static int64_t take_fraction(const char **at, const char *points)
{
	int64_t ns = 0, worth = NS_PER_SECOND;

	if (!**at || !strchr(points, **at) || !isdigit((unsigned char)(*at)[1]))
		return 0;
	for (++*at; isdigit((unsigned char)**at); ++*at)
		ns += (**at - '0') * (worth /= 10);
	return ns;
}

/* Takes "90", "1.5s" or "5 minutes". Clears @has_unit for the first. */
static bool take_duration(const char **at, int64_t *ns, bool *has_unit)
{
	static const struct {
		const char *word;
		uint32_t ms;
	} units[] = {
		{ "ms", 1 },	    { "s", 1000 },	 { "sec", 1000 },
		{ "second", 1000 }, { "seconds", 1000 }, { "m", 60000 },
		{ "min", 60000 },   { "minute", 60000 }, { "minutes", 60000 },
		{ "h", 3600000 },   { "hour", 3600000 }, { "hours", 3600000 },
		{ "d", 86400000 },  { "day", 86400000 }, { "days", 86400000 },
	};
	const char *start = *at;
	uint64_t whole = 0, ms = 1000;
	int64_t fraction_ns;

	for (; isdigit((unsigned char)**at) && whole <= UINT32_MAX; ++*at)
		whole = whole * 10 + (uint64_t)(**at - '0');
	fraction_ns = take_fraction(at, ".");
	if (*at == start)
		return false;
	*has_unit = false;
	for (size_t i = 0; i < ARRAY_SIZE(units) && !*has_unit; i++) {
		*has_unit = take_word(at, units[i].word);
		ms = *has_unit ? units[i].ms : ms;
	}
	if (whole * ms / 1000 >= LATEST_TIME_NS / NS_PER_SECOND)
		return false;
	*ns = (int64_t)(whole * ms * NS_PER_MS +
			(uint64_t)fraction_ns * ms / 1000);
	return true;
}

/* Takes "1h30m" too. Each of several parts needs its unit. */
static bool take_durations(const char **at, int64_t *ns, bool *has_unit)
{
	int64_t part_ns;

	if (!take_duration(at, ns, has_unit))
		return false;
	for (skip_spaces(at); *has_unit && isdigit((unsigned char)**at);
	     skip_spaces(at)) {
		if (!take_duration(at, &part_ns, has_unit) || !*has_unit ||
		    *ns + part_ns >= LATEST_TIME_NS)
			return false;
		*ns += part_ns;
	}
	return true;
}

/* "+5", "@1777896180", "-5m", "5 min ago" or "now". */
static bool parse_amount(const char *at, struct typed_time *out)
{
	char sign = *at && strchr("+-@", *at) ? *at++ : '\0';
	bool has_unit = false;

	out->kind = sign == '+' ? TIME_FROM_START : TIME_ABSOLUTE;
	out->ns = 0;
	if (sign || !take_word(&at, "now")) {
		if (!take_durations(&at, &out->ns, &has_unit) ||
		    (sign == '@' && has_unit) ||
		    (!sign && !(has_unit && take_word(&at, "ago"))))
			return false;
	}
	if (!sign || sign == '-')
		out->ns = (int64_t)clock_wall_ns() - out->ns;
	skip_spaces(&at);
	return !*at;
}

/* There is no form such as 01/02/2026, which countries read differently. */
static void take_date(const char **at, struct typed_time *out)
{
	static const char *const forms[] = {
		"%Y-%m-%d", "%Y/%m/%d",	 "%Y%m%dT", "%d/%b/%Y:", "%d %b %Y",
		"%b %d %Y", "%b %d, %Y", "%d %b",   "%b %d",
	};
	const char *start = strptime(*at, "%a, ", &(struct tm){ 0 })	    ?:
				    strptime(*at, "%a ", &(struct tm){ 0 }) ?:
									      *at;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct tm date = { 0 };
		const char *end = strptime(start, forms[i], &date);
		bool has_year = strchr(forms[i], 'Y');

		if (!end || (has_year && date.tm_year < 70))
			continue;
		out->kind = has_year ? TIME_DATED : TIME_WITHOUT_YEAR;
		out->civil = date;
		*at = end + (*end == 'T' || *end == 't');
		return;
	}
}

/* "14:03", "14:03:20.5", "2pm", or "140320" after a date. */
static bool take_clock(const char **at, struct typed_time *out, bool has_date)
{
	struct tm *civil = &out->civil;
	bool is_whole = false, is_pm;

	if (!take_digits(at, 1, 2, &civil->tm_hour))
		return false;
	if (**at == ':') {
		++*at;
		is_whole = take_digits(at, 2, 2, &civil->tm_min);
		if (is_whole && **at == ':') {
			++*at;
			is_whole = take_digits(at, 2, 2, &civil->tm_sec);
			/* Python's and Java's logs have a comma. */
			out->ns = take_fraction(at, ".,");
		}
		if (!is_whole)
			return false;
	} else if (has_date && take_digits(at, 2, 2, &civil->tm_min)) {
		is_whole = take_digits(at, 2, 2, &civil->tm_sec);
	}
	is_pm = take_word(at, "pm");
	if (is_pm || take_word(at, "am")) {
		is_whole = civil->tm_hour >= 1 && civil->tm_hour <= 12;
		civil->tm_hour = civil->tm_hour % 12 + (is_pm ? 12 : 0);
	}
	return is_whole && civil->tm_min < 60 && civil->tm_sec < 60 &&
	       civil->tm_hour * 3600 + civil->tm_min * 60 + civil->tm_sec <=
		       86400;
}

/* An abbreviation means different things around the world, unless it is ours. */
static bool take_own_zone(const char **at, struct typed_time *out)
{
	time_t moment = time(NULL);
	struct tm local;

	/* Half a year on, the clocks have their other name. */
	for (int i = 0; i < 4; i++, moment -= (time_t)91 * 86400) {
		if (localtime_r(&moment, &local) &&
		    isalpha((unsigned char)*local.tm_zone) &&
		    take_word(at, local.tm_zone)) {
			out->zone_seconds = local.tm_gmtoff;
			return true;
		}
	}
	return false;
}

static bool take_zone(const char **at, struct typed_time *out)
{
	int hours, minutes = 0, sign;

	out->has_zone = take_word(at, "Z") || take_word(at, "UTC") ||
			take_word(at, "GMT") || take_own_zone(at, out);
	if ((**at != '+' && **at != '-') || out->zone_seconds)
		return true;
	sign = *(*at)++ == '-' ? -1 : 1;
	if (!take_digits(at, 1, 2, &hours))
		return false;
	*at += **at == ':';
	if (isdigit((unsigned char)**at) && !take_digits(at, 2, 2, &minutes))
		return false;
	out->has_zone = true;
	out->zone_seconds = sign * (hours * 3600L + minutes * 60L);
	return hours <= MAX_ZONE_HOURS && minutes < 60;
}

static void set_recent_date(struct typed_time *out, int days_ago)
{
	time_t now = time(NULL) + (out->has_zone ? out->zone_seconds : 0);
	struct tm today;

	(out->has_zone ? gmtime_r : localtime_r)(&now, &today);
	out->kind = TIME_DATED;
	out->civil.tm_year = today.tm_year;
	out->civil.tm_mon = today.tm_mon;
	out->civil.tm_mday = today.tm_mday - days_ago;
}

static bool date_exists(const struct typed_time *time)
{
	/* With no year it is taken as 1972, which had a 29 February. */
	struct tm date = { .tm_year = time->kind == TIME_DATED ?
					      time->civil.tm_year :
					      72,
			   .tm_mon = time->civil.tm_mon,
			   .tm_mday = time->civil.tm_mday };

	return timegm(&date) != -1 && date.tm_mday == time->civil.tm_mday &&
	       date.tm_year < 206;
}

static bool parse_civil(const char *at, struct typed_time *out)
{
	bool is_yesterday = take_word(&at, "yesterday");
	bool is_recent = is_yesterday || take_word(&at, "today");
	bool has_date;
	int year;

	out->kind = TIME_WITHOUT_DATE;
	out->ns = 0;
	if (!is_recent)
		take_date(&at, out);
	has_date = out->kind != TIME_WITHOUT_DATE;
	skip_spaces(&at);
	if (!take_word(&at, "midnight") &&
	    (isdigit((unsigned char)*at) || !(has_date || is_recent)) &&
	    !take_clock(&at, out, has_date))
		return false;
	if (!take_zone(&at, out))
		return false;
	skip_spaces(&at);
	/* date(1) ends with the year. */
	if (out->kind == TIME_WITHOUT_YEAR && take_digits(&at, 4, 4, &year)) {
		out->kind = TIME_DATED;
		out->civil.tm_year = year - 1900;
	}
	if (is_recent)
		set_recent_date(out, is_yesterday);
	return !*at && (!has_date || date_exists(out));
}

struct error *typed_time_parse(const char *flag, const char *text,
			       struct typed_time *out)
{
	const char *at = text;

	tzset();
	*out = (struct typed_time){ .flag = flag, .text = text };
	skip_spaces(&at);
	if (parse_amount(at, out) || parse_civil(at, out))
		return NULL;
	return error_usage(
		"--%s takes a time such as 14:03, '2026-05-04 14:03:20', '14:03 UTC', '14:03 +02:00', yesterday, -5m, or +SECONDS from the start, not '%s'",
		flag, text);
}
