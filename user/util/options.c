// SPDX-License-Identifier: GPL-2.0-or-later
/* Command lines and their values. */
#include "util/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/text.h"

static struct error *unknown_option(const char *command, const char *word,
				    const struct option *options)
{
	const char *bare = word + strspn(word, "-"), *best = NULL;
	AUTO_FREE char *typed = xstrndup(bare, strcspn(bare, "="));
	int least = 0;

	if (optopt && !text_starts_with(word, "--"))
		return error_usage("unknown flag -%c: see 'ehprof %s --help'",
				   optopt, command);
	for (; options->name; options++) {
		int distance = text_typo_distance(typed, options->name);

		if (distance >= 0 && (!best || distance < least)) {
			best = options->name;
			least = distance;
		}
	}
	if (best && !strcmp(best, typed))
		return error_usage("--%s takes no value", typed);
	if (best)
		return error_usage("unknown flag --%s: did you mean --%s?",
				   typed, best);
	return error_usage("unknown flag --%s: see 'ehprof %s --help'", typed,
			   command);
}

/*
 * With a second value for one of these, something that was asked for would be left
 * out in silence. For any other flag the last wins, as wrapper scripts expect.
 */
static const struct single_flag {
	const char *command, *name;
} single_flags[] = {
	{ "check", "pid" },
	{ "record", "event" },
	{ "report", "binary" },
	{ "serve", "config" },
	{ "serve", "cpus" },
	{ "serve", "listen" },
	{ "serve", "otlp" },
	{ "serve", "output-dir" },
	{ "serve", "process-labels" },
	{ "serve", "pyroscope" },
	{ "symbolize", "sysroot" },
	{ "top", "event" },
	{ "top", "pid" },
};

/* The message has no values, as a URL may hold a password. */
static struct error *check_repeat(const char *command, const char *name)
{
	static const char *values[ARRAY_SIZE(single_flags)];

	for (size_t i = 0; i < ARRAY_SIZE(single_flags); i++) {
		if (strcmp(single_flags[i].command, command) != 0 ||
		    strcmp(single_flags[i].name, name) != 0)
			continue;
		if (values[i] && *optarg && strcmp(values[i], optarg) != 0)
			return error_usage(
				"--%s is given twice, but 'ehprof %s' takes only one: %s",
				name, command,
				strcmp(command, "serve") ?
					"run it once for each" :
					"leave one out");
		values[i] = *optarg ? optarg : NULL;
	}
	return NULL;
}

struct error *options_next(int argc, char **argv, const struct option *options,
			   int stop_at_operand, int *out)
{
	AUTO_BUF struct buf letters = { 0 };

	buf_add_text(&letters, stop_at_operand ? "+:" : ":");
	for (const struct option *o = options; o->name; o++)
		if (o->val < 0x80 && isalpha(o->val))
			buf_printf(&letters, "%c%s", o->val,
				   o->has_arg == required_argument ? ":" : "");
	opterr = 0;
	optopt = 0;
	*out = getopt_long(argc, argv, letters.data, options, NULL);
	if (*out == ':')
		return error_usage("%s needs a value: see 'ehprof %s --help'",
				   argv[optind - 1], argv[0]);
	if (*out == '?')
		return unknown_option(argv[0], argv[optind - 1], options);
	for (const struct option *o = options; o->name; o++)
		if (o->val == *out)
			return check_repeat(argv[0], o->name);
	return NULL;
}

struct error *parse_number(const char *name, const char *text, uint64_t least,
			   uint64_t most, uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || *out < least ||
	    *out > most)
		return error_usage("%s takes a whole number from %" PRIu64
				   " to %" PRIu64 ", not '%s'",
				   name, least, most, text);
	return NULL;
}

struct unit {
	const char *suffix;
	double scale;
};

/* Returns the amount that @text gives in one of @units, or -1. */
static double parse_amount(const char *text, const struct unit *units)
{
	double amount = 0, place = 1;
	bool digits = false, point = false;

	/* By hand, since strtod() follows the locale and takes "nan". */
	for (;; text++) {
		if (*text == '.' && !point) {
			point = true;
		} else if (isdigit((unsigned char)*text)) {
			digits = true;
			amount = amount * 10 + (*text - '0');
			place *= point ? 10 : 1;
		} else {
			break;
		}
	}
	text += strspn(text, " ");
	for (; digits && units->suffix; units++)
		if (!strcasecmp(text, units->suffix))
			return amount * units->scale / place;
	return -1;
}

struct error *parse_duration(const char *name, const char *text,
			     uint64_t *out_ns)
{
	static const struct unit units[] = {
		{ "", 1e9 },	 { "ms", 1e6 },	   { "s", 1e9 }, { "m", 60e9 },
		{ "h", 3600e9 }, { "d", 86400e9 }, { NULL, 0 },
	};
	double ns = parse_amount(text, units);

	if (!(ns >= 1e6 && ns <= 3650 * 86400e9))
		return error_usage(
			"%s takes a time from 1ms to 3650d, such as 30, 0.5 or 5m, not '%s'",
			name, text);
	*out_ns = (uint64_t)ns;
	return NULL;
}

static char *describe_size(uint64_t size)
{
	const char *unit = " KMG";

	for (; size && size % 1024 == 0 && unit[1]; unit++)
		size /= 1024;
	return xasprintf("%" PRIu64 "%.*s", size, *unit != ' ', unit);
}

struct error *parse_size(const char *name, const char *text, uint64_t least,
			 uint64_t most, uint64_t *out)
{
	static const struct unit units[] = {
		{ "", 1 },	  { "B", 1 },	     { "K", 0x1p10 },
		{ "KB", 0x1p10 }, { "KiB", 0x1p10 }, { "M", 0x1p20 },
		{ "MB", 0x1p20 }, { "MiB", 0x1p20 }, { "G", 0x1p30 },
		{ "GB", 0x1p30 }, { "GiB", 0x1p30 }, { NULL, 0 },
	};
	double size = parse_amount(text, units);

	if (!(size >= (double)least && size <= (double)most && size < 0x1p63)) {
		AUTO_FREE char *from = describe_size(least);
		AUTO_FREE char *to = describe_size(most);

		return error_usage("%s takes a size from %s to %s, not '%s'",
				   name, from, to, text);
	}
	*out = (uint64_t)size;
	return NULL;
}
