/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects warnings about symbols from any thread, and keeps each only once. */
#ifndef EHPROF_SYMBOLS_SYMBOL_WARNINGS_H
#define EHPROF_SYMBOLS_SYMBOL_WARNINGS_H

#include <stdbool.h>

#include "util/error.h"
#include "util/vec.h"

/* All zero is an empty list. */
struct symbol_warnings {
	VEC(char *) messages;
	bool has_more; /* than are kept */
};

/* For symbols_options.warn, with the list as its context. */
void symbol_warnings_add(struct error *warning, void *warnings);
/* Prints the first @limit to standard error, and says if there are more. */
void symbol_warnings_print(const struct symbol_warnings *warnings,
			   size_t limit);
void symbol_warnings_free(struct symbol_warnings *warnings);

#endif
