/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each setting's name, and how its value is read. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_KEYS_H
#define EHPROF_SERVICE_CONFIG_CONFIG_KEYS_H

#include "service/config/config_values.h"

/* The table in serve_options.def. A row that has a setter is a key. */
extern const struct option_row config_keys[];

/* Ignores letter case, and takes "_" for "-". */
struct error *config_keys_find(const char *name, const struct option_row **key);
/* Finds the key and sets it. An error names it with @prefix in front. */
struct error *config_keys_set(struct config *config, const char *prefix,
			      const char *name, const char *value);

#endif
