/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What makes the service save a snapshot by itself. */
#ifndef EHPROF_SERVICE_CONFIG_TRIGGER_SETTINGS_H
#define EHPROF_SERVICE_CONFIG_TRIGGER_SETTINGS_H

#include "util/error.h"

enum trigger {
	TRIGGER_CRASH,
	TRIGGER_OOM,
	TRIGGER_CPU,
	TRIGGER_MEMORY,
	TRIGGER_STUCK,
	NR_TRIGGERS
};

extern const char *const trigger_names[NR_TRIGGERS];

struct trigger_setting {
	bool is_on;
	uint32_t percent; /* of the machine's CPU time or memory */
	uint64_t duration_ns; /* that the condition must last */
};

/* Applies one word, such as "oom", "cpu:90%:30s" or "none", and cuts it up. */
struct error *trigger_settings_parse(char *word,
				     struct trigger_setting all[NR_TRIGGERS]);

#endif
