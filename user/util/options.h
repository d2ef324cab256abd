/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Command lines. Each command has one table, COMMAND_options.def, from which come
 * its parsing, its --help and, by man/make_manual.c, its man page and completions.
 * To add an option, add a row there. Errors say how to fix the mistake.
 */
#ifndef EHPROF_UTIL_OPTIONS_H
#define EHPROF_UTIL_OPTIONS_H

#include "util/error.h"
#include "util/vec.h"

typedef VEC(const char *) text_list;

/* One value that the user gave. */
struct assignment {
	const struct option_row *row;
	void *target,
		*field; /* the command's struct, and the row's part of it */
	const char *blame; /* the flag or key to name in an error */
	char *value; /* NULL for a switch; it outlives @target */
};

typedef struct error *option_fn(const struct assignment *to);

struct option_row {
	enum {
		ROW_END,
		ROW_USAGE,
		ROW_TEXT,
		ROW_HEADING,
		ROW_OPTION,
		ROW_UNLISTED,
		ROW_EXAMPLE
	} kind;
	const char *text, *name;
	char letter; /* or 0 */
	const char *value; /* the word that stands for it, or NULL for a switch */
	const char *choices; /* to complete, with spaces between */

	option_fn *set;
	size_t offset; /* of its field in the target */
	uint64_t least, most;
	int variant; /* tells apart the rows that share a setter */
	/*
	 * Advice for whoever gives two values, where dropping one in silence would
	 * lose something. Without it the last wins, as wrapper scripts expect.
	 */
	const char *if_repeated;
	bool blames_letter; /* errors name the short form */
	bool ends_parsing;
	bool is_destination, needs_restart; /* for `ehprof serve` */
};

/* A table starts with USAGE and TEXT. An option ends with its setter's fields. */
#ifndef OPTION_ACTION
#define OPTION_ACTION(...) __VA_ARGS__
#endif
/* clang-format off */
#define USAGE(command, text) { ROW_USAGE, text, command },
#define TEXT(text) { ROW_TEXT, text },
#define HEADING(text) { ROW_HEADING, text },
#define EXAMPLE(text) { ROW_EXAMPLE, text },
#define CHOICE(name, letter, value, choices, text, ...) \
	{ ROW_OPTION, text, name, letter, value, choices, OPTION_ACTION(__VA_ARGS__) },
#define OPTION(name, letter, value, ...) CHOICE(name, letter, value, NULL, __VA_ARGS__)
#define UNLISTED(name, letter, value, text, ...) \
	{ ROW_UNLISTED, text, name, letter, value, NULL, OPTION_ACTION(__VA_ARGS__) },
/* clang-format on */
#define RANGE(from, to) .least = (from), .most = (to)
#define ONCE .if_repeated = "run it once for each"

struct command_line {
	const struct option_row *table;
	void *target;
	option_fn *set; /* optional; called in place of each row's own */
	bool stops_at_operand; /* what follows the first one is left alone */
};

/* Leaves optind at the first operand. */
struct error *options_parse(const struct command_line *line, int argc,
			    char **argv);
/* Always returns NULL, so that a command can end with it. */
struct error *options_print_help(const struct option_row *table);

/* Setters for a bool, a string, a text_list, a uint32_t and a uint64_t. */
option_fn options_set_true, options_set_false, options_set_text;
option_fn options_add_text, options_set_u32;
option_fn options_set_size, options_set_duration;

/* In each of these, @name is the flag or key to blame. */
struct error *parse_number(const char *name, const char *text, uint64_t least,
			   uint64_t most, uint64_t *out);
/* Seconds, which may have a fraction or end in ms, s, m, h or d. Above 0. */
struct error *parse_duration(const char *name, const char *text,
			     uint64_t *out_ns);
/* Bytes, which may end in K, M or G, with or without "B" or "iB". */
struct error *parse_size(const char *name, const char *text, uint64_t least,
			 uint64_t most, uint64_t *out);

#endif
