// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects what went wrong in naming, from any thread, each thing once. */
#include "symbols/symbol_warnings.h"

#include <stdio.h>

#include "util/thread.h"

#define MAX_KEPT 40

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A file is often reached by several ways. */
static bool is_known(const struct symbol_warnings *list, const char *message)
{
	vec_for_each(earlier, &list->messages) {
		if (!strcmp(*earlier, message))
			return true;
	}
	return false;
}

void symbol_warnings_add(struct error *warning, void *warnings)
{
	struct symbol_warnings *list = warnings;
	LOCKED(&lock);

	if (!is_known(list, warning->message)) {
		if (list->messages.count < MAX_KEPT)
			vec_push(&list->messages, xstrdup(warning->message));
		else
			list->has_more = true;
	}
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
