// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the man pages and the completions from the tables of options. It runs
 * on the machine that builds, since a cross-built reader cannot.
 */
#include <ctype.h>
#include <stdio.h>

/* The setters belong to the reader, so the rows here go without. */
#define OPTION_ACTION(...) NULL
#include "util/options.h"

static const struct option_row rows[] = {
#include "cmd/check_options.def"
#include "cmd/dump_options.def"
#include "cmd/record_options.def"
#include "cmd/report_options.def"
#include "service/config/serve_options.def"
#include "cmd/snapshot_options.def"
#include "cmd/symbolize_options.def"
#include "cmd/top_options.def"
	{ ROW_END },
};

/* A command is its ROW_USAGE, and its rows run up to the next one. */
#define for_each_command(command)                                      \
	for (const struct option_row *command = rows; (command)->kind; \
	     (command)++)                                              \
		if ((command)->kind == ROW_USAGE)
#define for_each_row(row, command)                         \
	for (const struct option_row *row = (command) + 1; \
	     (row)->kind && (row)->kind != ROW_USAGE; (row)++)

enum shell {
	BASH,
	ZSH,
	FISH,
	NR_SHELLS
};

/* How each shell completes a value, by the word that stands for it. */
static const struct completer {
	const char *value; /* NULL for any other */
	const char *action[NR_SHELLS];
} completers[] = {
	{ .value = "DIR",
	  .action = { [BASH] =
			      "_ehprof_offer -d; compopt +o default -o filenames",
		      [ZSH] = "_files -/",
		      [FISH] = "-x -a '(__fish_complete_directories)'" } },
	{ .value = "PID",
	  .action = { [BASH] = "_ehprof_offer -W \"$(cd /proc && echo [0-9]*)\"",
		      [ZSH] = "_pids",
		      [FISH] = "-x -a '(__fish_complete_pids)'" } },
	{ .value = "FILE",
	  .action = { [BASH] = ":", [ZSH] = "_files", [FISH] = "-r" } },
	{ .value = "BASE",
	  .action = { [BASH] = ":", [ZSH] = "_files", [FISH] = "-r" } },
	{ .action = { [BASH] = "compopt +o default", [ZSH] = " ", [FISH] = "-x" } },
};

static void put_action(const struct option_row *row, enum shell shell)
{
	static const char *const choice_formats[NR_SHELLS] = {
		[BASH] = "_ehprof_offer -W '%s'; compopt +o default",
		[ZSH] = "(%s)",
		[FISH] = "-x -a '%s'",
	};
	const struct completer *completer = completers;

	while (completer->value && strcmp(completer->value, row->value) != 0)
		completer++;
	if (row->choices)
		printf(choice_formats[shell], row->choices);
	else
		fputs(completer->action[shell], stdout);
}

static void put_roff(const char *text)
{
	if (*text == '.')
		fputs("\\&", stdout);
	for (; *text; text++) {
		if (*text == '-')
			fputs("\\-", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else if (*text == '\\')
			fputs("\\e", stdout);
		else
			putchar(*text);
		/* In roff, an indent would break the line. */
		if (*text == '\n')
			text += strspn(text + 1, " ");
	}
}

/* For text between single quotes. In zsh's, a bracket would end it early. */
static void put_quoted(const char *text)
{
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\"'\"'", stdout);
		else if (*text != '[' && *text != ']')
			putchar(*text);
}

/* The first sentence about @command, as a phrase. The next call overwrites it. */
static const char *summary(const struct option_row *command)
{
	static char phrase[256];
	const char *text = command[1].text;

	snprintf(phrase, sizeof(phrase), "%.*s", (int)strcspn(text, "."), text);
	for (char *at = phrase; (at = strchr(at, '\n'));)
		*at = ' ';
	*phrase = (char)tolower((unsigned char)*phrase);
	return phrase;
}

/* The first clause about an option. The next call overwrites it. */
static const char *brief(const struct option_row *row)
{
	static char clause[256];
	char *end;

	snprintf(clause, sizeof(clause), "%.*s", (int)strcspn(row->text, ";"),
		 row->text);
	end = strstr(clause, " (default");
	if (end)
		*end = '\0';
	return clause;
}

static void put_line(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	put_roff(text);
	fputs(after, stdout);
}

static void put_title(const char *command, const char *date)
{
	printf(".TH EHPROF%s", *command ? "-" : "");
	for (; *command; command++)
		putchar(toupper((unsigned char)*command));
	printf(" 1 %s \"ehprof " EHPROF_VERSION "\"\n.nh\n.ad l\n", date);
}

static void put_option(const struct option_row *row)
{
	puts(".TP");
	if (row->letter)
		printf("\\fB\\-%c\\fR, ", row->letter);
	put_line("\\fB\\-\\-", row->name, "\\fR");
	if (row->value)
		put_line(" \\fI", row->value, "\\fR");
	put_line("\n", row->text, "\n");
}

static void write_page(const struct option_row *command, const char *date)
{
	bool in_options = false;

	put_title(command->name, date);
	printf(".SH NAME\nehprof\\-%s", command->name);
	put_line(" \\- ", summary(command), "\n");
	printf(".SH SYNOPSIS\nehprof %s", command->name);
	put_line(" ", command->text, "\n.SH DESCRIPTION\n");
	for_each_row(row, command) {
		if (!in_options && row->kind != ROW_TEXT) {
			puts(".SH OPTIONS");
			in_options = true;
		}
		if (row->kind == ROW_TEXT)
			put_line(row == command + 1 ? "" : ".PP\n",
				 row->text + strspn(row->text, " "), "\n");
		else if (row->kind == ROW_HEADING &&
			 strcmp(row->text, "Options") != 0)
			put_line(".SS ", row->text, "\n");
		else if (row->kind == ROW_OPTION)
			put_option(row);
	}
	puts(".SH EXAMPLES\n.nf");
	for_each_row(row, command)
		if (row->kind == ROW_EXAMPLE)
			put_line("", row->text, "\n");
	puts(".fi\n.SH SEE ALSO\n.BR ehprof (1)");
}

/* Copies ehprof.1.in from standard input, and fills it in. */
static void write_index(const char *date)
{
	for (char line[256]; fgets(line, sizeof(line), stdin);) {
		if (!strcmp(line, "@TITLE@\n")) {
			put_title("", date);
		} else if (!strcmp(line, "@COMMANDS@\n")) {
			for_each_command(command) {
				printf(".TP\n.BR ehprof\\-%s (1)\n",
				       command->name);
				put_line("", summary(command), "\n");
			}
		} else {
			fputs(line, stdout);
		}
	}
}

static void put_bash_case(const struct option_row *command)
{
	printf("\t%s)\n\t\tcase $previous in\n", command->name);
	for_each_row(row, command) {
		if (!row->value)
			continue;
		fputs("\t\t", stdout);
		if (row->letter)
			printf("-%c|", row->letter);
		printf("--%s) ", row->name);
		put_action(row, BASH);
		puts("; return ;;");
	}
	fputs("\t\tesac\n\t\tflags='", stdout);
	for_each_row(row, command)
		if (row->name)
			printf(" --%s", row->name);
	puts("'\n\t\t;;");
}

static void write_bash(void)
{
	fputs("# Completes ehprof's commands and flags in bash.\n"
	      "_ehprof_offer() {\n"
	      "\tmapfile -t COMPREPLY < <(compgen \"$@\" -- \"$current\")\n}\n"
	      "_ehprof() {\n"
	      "\tlocal current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
	      "\tlocal flags i\n\tCOMPREPLY=()\n"
	      "\tif ((COMP_CWORD == 1)) || [[ $previous == help ]]; then\n"
	      "\t\t_ehprof_offer -W '",
	      stdout);
	for_each_command(command)
		printf("%s ", command->name);
	puts("--help --version'\n\t\tcompopt +o default\n\t\treturn\n\tfi\n"
	     "\tif [[ $previous == -- ]]; then\n\t\t_ehprof_offer -c\n\t\treturn\n\tfi\n"
	     "\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	     "\t\t[[ ${COMP_WORDS[i]} == -- ]] && return\n\tdone\n"
	     "\tcase ${COMP_WORDS[1]} in");
	for_each_command(command)
		put_bash_case(command);
	puts("\tesac\n\tif [[ $current == -* ]]; then\n"
	     "\t\t_ehprof_offer -W \"$flags\"\n\tfi\n}\n"
	     "complete -o default -F _ehprof ehprof");
}

/* Ends the argument of _arguments that starts with one spelling of @row. */
static void put_zsh_rest(const struct option_row *row)
{
	putchar('[');
	put_quoted(brief(row));
	fputs(row->value ? "]:value:" : "]", stdout);
	if (row->value)
		put_action(row, ZSH);
	puts("' \\");
}

static void write_zsh(void)
{
	puts("#compdef ehprof\n# Completes ehprof's commands and flags in zsh.\n"
	     "local -a commands=(");
	for_each_command(command) {
		printf("\t'%s:", command->name);
		put_quoted(summary(command));
		puts("'");
	}
	puts(")\nif ((CURRENT == 2)); then\n\t_describe command commands\n\treturn\nfi\n"
	     "local end=${words[(i)--]}\nif ((end < CURRENT)); then\n"
	     "\tshift $end words\n\t((CURRENT -= end))\n\t_normal\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for_each_command(command) {
		printf("%s)\n\t_arguments -s \\\n", command->name);
		for_each_row(row, command) {
			if (row->letter) {
				printf("\t\t'*-%c", row->letter);
				put_zsh_rest(row);
			}
			if (row->name) {
				printf("\t\t'*--%s", row->name);
				put_zsh_rest(row);
			}
		}
		puts("\t\t'*:file:_files'\n\t;;");
	}
	puts("esac");
}

static void put_fish_option(const char *command, const struct option_row *row)
{
	printf("complete -c ehprof -n '__fish_seen_subcommand_from %s' ",
	       command);
	if (row->letter)
		printf("-s %c ", row->letter);
	printf("-l %s%s", row->name, row->value ? " " : "");
	if (row->value)
		put_action(row, FISH);
	fputs(" -d '", stdout);
	put_quoted(brief(row));
	puts("'");
}

static void write_fish(void)
{
	puts("# Completes ehprof's commands and flags in fish.");
	for_each_command(command) {
		printf("complete -c ehprof -f -n __fish_use_subcommand -a %s -d '",
		       command->name);
		put_quoted(summary(command));
		puts("'");
		for_each_row(row, command)
			if (row->name)
				put_fish_option(command->name, row);
	}
}

static bool write_any(const char *what, const char *date)
{
	for_each_command(command) {
		if (!strcmp(what, command->name)) {
			write_page(command, date);
			return true;
		}
	}
	if (!strcmp(what, "index"))
		write_index(date);
	else if (!strcmp(what, "bash"))
		write_bash();
	else if (!strcmp(what, "zsh"))
		write_zsh();
	else if (!strcmp(what, "fish"))
		write_fish();
	else
		return false;
	return true;
}

int main(int argc, char **argv)
{
	if (argc == 3 && write_any(argv[1], argv[2]))
		return fflush(stdout) || ferror(stdout);
	fputs("usage: make_manual COMMAND|index|bash|zsh|fish DATE\n", stderr);
	return EXIT_USAGE;
}
