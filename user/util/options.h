/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command lines and their values, with errors that say how to fix them. */
#ifndef EHPROF_UTIL_OPTIONS_H
#define EHPROF_UTIL_OPTIONS_H

#include <getopt.h>
#include <stdint.h>

#include "util/error.h"

/*
 * getopt_long() for the subcommand in @argv[0]. Gives the next option in @out,
 * or -1 after the last. An option whose value is a letter also has that short
 * form. With @stop_at_operand, what follows the first operand is left alone.
 * A flag that names the one source or destination may not be repeated.
 */
struct error *options_next(int argc, char **argv, const struct option *options,
			   int stop_at_operand, int *out);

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
