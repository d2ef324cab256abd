// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects warnings about symbols from any thread, and keeps each only once. */
#include "symbols/symbol_warnings.h"

#include <stdio.h>

#include "util/thread.h"

#define MAX_KEPT 40

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void symbol_warnings_add(struct error *warning, void *warnings)
{
	struct symbol_warnings *list = warnings;
	bool is_known = false;
	LOCKED(&lock);

	/* A file is often reached in several ways, and each would warn. */
	vec_for_each(earlier, &list->messages)
		is_known |= !strcmp(*earlier, warning->message);
	if (!is_known && list->messages.count < MAX_KEPT)
		vec_push(&list->messages, xstrdup(warning->message));
	else if (!is_known)
		list->has_more = true;
	error_free(warning);
}

void symbol_warnings_print(const struct symbol_warnings *warnings, size_t limit)
{
	LOCKED(&lock);

	for (size_t i = 0; i < MIN(limit, warnings->messages.count); i++)
		error_report(error_new("%s", warnings->messages.items[i]));
	if (warnings->has_more || warnings->messages.count > limit)
		fputs("ehprof: further warnings about symbols are left out\n",
		      stderr);
}

void symbol_warnings_free(struct symbol_warnings *warnings)
{
	LOCKED(&lock);

	vec_for_each(message, &warnings->messages)
		free(*message);
	vec_free(&warnings->messages);
}
