/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads the settings from flags and a file, checks them and publishes them. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_H
#define EHPROF_SERVICE_CONFIG_CONFIG_H

#include "service/config/config_values.h"

/* Where settings come from. The flags are keys and values, in their order. */
struct config_source {
	const char *file; /* or NULL */
	VEC(struct sample_label) flags;
};

struct error *config_load(const struct config_source *source,
			  struct config **out);
/* Threads share a config, which never changes once it is loaded. */
struct config *config_get(struct config *config);
void config_put(struct config *config);
DEFINE_CLEANUP(struct config *, config_put)

/* Returns a new reference to the config in force. */
struct config *config_current(void);
void config_publish(struct config *config);

/* The keys that differ but take a restart, with commas between. Maybe empty. */
char *config_need_restart(const struct config *running,
			  const struct config *wanted);

#endif
