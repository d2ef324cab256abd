// SPDX-License-Identifier: GPL-2.0-or-later
/* The events that can be sampled. */
#include "backend/event_types.h"

#include <strings.h>

#include "ehprof/ioctl.h"
#include "util/buf.h"

static const struct event events[] = {
	{ "cpu-clock", EHPROF_EVENT_CPU_CLOCK, "cpu", "nanoseconds" },
	{ "off-cpu", EHPROF_EVENT_OFF_CPU, "off_cpu", "nanoseconds" },
	{ "page-faults", EHPROF_EVENT_PAGE_FAULTS, "page_faults", "count" },
	{ "cycles", EHPROF_EVENT_CYCLES, "cycles", "count" },
	{ "instructions", EHPROF_EVENT_INSTRUCTIONS, "instructions", "count" },
	{ "cache-references", EHPROF_EVENT_CACHE_REFERENCES, "cache_references",
	  "count" },
	{ "cache-misses", EHPROF_EVENT_CACHE_MISSES, "cache_misses", "count" },
	{ "branches", EHPROF_EVENT_BRANCHES, "branches", "count" },
	{ "branch-misses", EHPROF_EVENT_BRANCH_MISSES, "branch_misses",
	  "count" },
};

const struct event *event_default(void)
{
	return &events[0];
}

struct error *event_find(const char *name, const struct event **out)
{
	AUTO_BUF struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!strcasecmp(name, events[i].name)) {
			*out = &events[i];
			return NULL;
		}
		buf_printf(&names, "%s%s", i ? ", " : "", events[i].name);
	}
	return error_usage("unknown event '%s': use one of %s", name,
			   buf_text(&names));
}
