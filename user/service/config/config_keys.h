/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each setting's name, and how its value is read. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_KEYS_H
#define EHPROF_SERVICE_CONFIG_CONFIG_KEYS_H

#include "service/config/config_values.h"

struct assignment;

struct key {
	const char *name;
	struct error *(*set)(const struct assignment *to);
	size_t offset; /* of its field in struct settings */
	bool fixed; /* a change takes a restart */
	bool is_switch; /* as a flag, it takes no value */
	char letter;
	uint64_t least, most;
};

/* Ends with an entry that has no name. */
extern const struct key keys[];

/* Ignores letter case, and takes "_" for "-". */
struct error *config_keys_find(const char *name, const struct key **key);
/* @blame is the flag or key to name in an error. */
struct error *config_keys_set(const struct key *key, struct config *config,
			      const char *blame, const char *value);

#endif
