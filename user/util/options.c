// SPDX-License-Identifier: GPL-2.0-or-later
/* Command lines and their values. */
#include "util/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "util/text.h"

#define HELP_COLUMNS 80
#define FIRST_LONG_CODE 0x100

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

/* The message has no values, as a URL may hold a password. */
static struct error *check_repeat(const char *command,
				  const struct option_row *row,
				  const char **last)
{
	if (!row->if_repeated)
		return NULL;
	if (*last && *optarg && strcmp(*last, optarg) != 0)
		return error_usage(
			"--%s is given twice, but 'ehprof %s' takes only one: %s",
			row->name, command, row->if_repeated);
	*last = *optarg ? optarg : NULL;
	return NULL;
}

static struct error *assign(const struct command_line *line,
			    const struct option_row *row)
{
	AUTO_FREE char *blame = row->blames_letter ?
					xasprintf("-%c", row->letter) :
					xasprintf("--%s", row->name);
	struct assignment to = { .row = row,
				 .target = line->target,
				 .field = (char *)line->target + row->offset,
				 .blame = blame,
				 .value = row->value ? optarg : NULL };

	return (line->set ?: row->set)(&to);
}

/* What getopt_long() returns for @row. */
static int code_of(const struct option_row *table, const struct option_row *row)
{
	return row->letter ?: FIRST_LONG_CODE + (int)(row - table);
}

struct error *options_parse(const struct command_line *line, int argc,
			    char **argv)
{
	const struct option_row *table = line->table, *row;
	AUTO_VEC VEC(struct option) options = { 0 };
	AUTO_FREE const char **last_values = NULL;
	AUTO_BUF struct buf letters = { 0 };

	buf_add_text(&letters, line->stops_at_operand ? "+:" : ":");
	for (row = table + 1; row->kind; row++) {
		if (row->name)
			vec_push(&options,
				 { row->name,
				   row->value ? required_argument : no_argument,
				   NULL, code_of(table, row) });
		if (row->letter)
			buf_printf(&letters, "%c%s", row->letter,
				   row->value ? ":" : "");
	}
	vec_push(&options, { NULL });
	last_values = xcalloc((size_t)(row - table), sizeof(*last_values));
	do {
		int code;

		opterr = optopt = 0;
		code = getopt_long(argc, argv, letters.data, options.items,
				   NULL);
		if (code == -1)
			break;
		if (code == ':')
			return error_usage(
				"%s needs a value: see 'ehprof %s --help'",
				argv[optind - 1], table->name);
		if (code == '?')
			return unknown_option(table->name, argv[optind - 1],
					      options.items);
		for (row = table; code_of(table, row) != code;)
			row++;
		TRY(check_repeat(table->name, row, &last_values[row - table]));
		TRY(assign(line, row));
	} while (!row->ends_parsing);
	return NULL;
}

/* Prints a run of options in two columns, and returns the last row of it. */
static const struct option_row *print_options(const struct option_row *first)
{
	const struct option_row *end;
	int indent = 2, width = 0;

	for (end = first; end->kind == ROW_OPTION; end++) {
		indent = end->letter ? (int)strlen("  -x, ") : indent;
		width = MAX(width,
			    (int)(strlen(end->name) +
				  (end->value ? strlen(end->value) + 1 : 0)));
	}
	for (const struct option_row *row = first; row < end; row++) {
		int margin = indent + (int)strlen("--") + width + 1;
		int at = row->letter ? printf("  -%c, ", row->letter) :
				       printf("%*s", indent, "");

		at += printf("--%s %s", row->name, row->value ?: "");
		for (const char *word = row->text; *word;) {
			int length = (int)strcspn(word, " ");

			if (at + 1 + length > HELP_COLUMNS) {
				putchar('\n');
				at = 0;
			}
			at += printf("%*s %.*s", MAX(margin - at, 0), "",
				     length, word);
			word += length + (word[length] == ' ');
		}
		putchar('\n');
	}
	return end - 1;
}

struct error *options_print_help(const struct option_row *table)
{
	printf("Usage: ehprof %s %s", table->name, table->text);
	for (const struct option_row *row = table + 1; row->kind; row++) {
		if (row->kind == ROW_TEXT)
			printf("\n%s\n", row->text);
		if (row->kind == ROW_HEADING)
			printf("\n%s:\n", row->text);
		if (row->kind == ROW_EXAMPLE && row[-1].kind != ROW_EXAMPLE)
			puts("\nExamples:");
		if (row->kind == ROW_EXAMPLE)
			printf("  %s\n", row->text);
		if (row->kind == ROW_OPTION && row[-1].kind == ROW_TEXT)
			putchar('\n');
		if (row->kind == ROW_OPTION)
			row = print_options(row);
	}
	return NULL;
}

struct error *options_set_true(const struct assignment *to)
{
	*(bool *)to->field = true;
	return NULL;
}

struct error *options_set_false(const struct assignment *to)
{
	*(bool *)to->field = false;
	return NULL;
}

struct error *options_set_text(const struct assignment *to)
{
	*(const char **)to->field = to->value;
	return NULL;
}

struct error *options_add_text(const struct assignment *to)
{
	vec_push((text_list *)to->field, to->value);
	return NULL;
}

struct error *options_set_u32(const struct assignment *to)
{
	uint64_t number;

	TRY(parse_number(to->blame, to->value, to->row->least, to->row->most,
			 &number));
	*(uint32_t *)to->field = (uint32_t)number;
	return NULL;
}

struct error *options_set_size(const struct assignment *to)
{
	return parse_size(to->blame, to->value, to->row->least, to->row->most,
			  to->field);
}

struct error *options_set_duration(const struct assignment *to)
{
	return parse_duration(to->blame, to->value, to->field);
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
