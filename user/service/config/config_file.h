/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the files that an operator writes: settings and secrets. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_FILE_H
#define EHPROF_SERVICE_CONFIG_CONFIG_FILE_H

#include "util/error.h"

typedef struct error *config_file_fn(void *context, const char *key,
				     const char *value);

/* Calls @each for every key of an INI file. Errors name the file and line. */
struct error *config_file_read(const char *path, config_file_fn *each,
			       void *context);
/* Gives the one line of the file. */
struct error *config_file_read_secret(const char *path, char **secret);

/* Both change @text, and return the part that is left. */
char *config_file_trim(char *text);
char *config_file_unquote(char *text);

#endif
