/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that can be sampled, and the profile type that each gives. */
#ifndef EHPROF_BACKEND_EVENT_TYPES_H
#define EHPROF_BACKEND_EVENT_TYPES_H

#include <stdint.h>

#include "util/error.h"

struct event {
	const char *name; /* as -e takes it */
	uint32_t id; /* EHPROF_EVENT_* */
	/* A profile has the types samples/count and @type/@unit. */
	const char *type, *unit;
};

/* cpu-clock, whose type is cpu/nanoseconds. */
const struct event *event_default(void);
struct error *event_find(const char *name, const struct event **out);

#endif
