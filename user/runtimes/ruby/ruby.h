/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each version of Ruby keeps what a profiler needs. */
#ifndef EHPROF_RUNTIMES_RUBY_RUBY_H
#define EHPROF_RUNTIMES_RUBY_RUBY_H

#include "runtimes/runtime_ops.h"

/* A struct interpreter's version is 100 times the major one, plus the minor one. */

#define RUBY_WORD 8

/* The kinds of entry. */
enum {
	RUBY_SEQUENCE,
	RUBY_C_METHOD
};

struct ruby_offsets {
#define ROW(name, ...) uint16_t name;
#include "runtimes/ruby/ruby_offsets.def"
#undef ROW
	/* Where its variables are, in pages from the start of the binary in memory. */
	uint16_t first_data_page, nr_data_pages;
};

bool ruby_read_code(const struct interpreter *interpreter,
		    const struct remote_memory *memory,
		    const struct code_key *key, struct interp_code *code);

#endif
