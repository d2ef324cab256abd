// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The routes that a scraper expects of a Go program. As there, each gives totals since
 * the start unless it is asked for seconds, and is empty if its event is not sampled.
 */
#include "service/server/routes.h"

#include "ehprof/heap_region.h"
#include "profile/heap_values.h"
#include "profile/merge.h"
#include "profile/thread_labels.h"
#include "util/clock.h"

struct value_type {
	const char *type, *unit;
};

static const struct value_type contention[] = { { "contentions", "count" },
						{ "delay", "nanoseconds" },
						{ NULL } };

static const struct go_route {
	const char *event;
	const struct value_type *types; /* NULL if they are a heap's */
} routes[NR_PULL_KINDS] = {
	[PULL_MUTEX] = { "mutex", contention },
	[PULL_BLOCK] = { "off-cpu", contention },
	[PULL_HEAP] = { "heap" },
	[PULL_ALLOCS] = { "heap" },
};

bool go_routes_have(enum pull_kind kind)
{
	return routes[kind].event;
}

struct error *go_routes_parse(const struct sampling *sampling,
			      const struct pull_query *query, struct pull *pull)
{
	const char *event = routes[pull->kind].event;
	struct error *err;

	if (query->event)
		return error_new("this route takes no event");
	if (!query->seconds && (query->pid || query->comm))
		return error_new(
			"totals are of the whole machine: add seconds");
	if (!query->seconds)
		pull->duration_ns = 0;
	err = sampling_find(sampling, event, &pull->recorder);
	pull->is_empty = err;
	if (err)
		pull->recorder = 0;
	error_free(err);
	return NULL;
}

static void set_types(struct profile *own, const struct value_type *types)
{
	for (uint32_t i = 0; types[i].type; i++) {
		own->types[i].name = profile_intern(own, types[i].type);
		own->types[i].unit = profile_intern(own, types[i].unit);
		own->nr_types = i + 1;
	}
	own->period_type = own->types[0];
	own->period = 1;
}

void go_routes_set_types(const struct pull *pull, struct profile **profile)
{
	const struct go_route *route = &routes[pull->kind];
	struct profile *own = *profile;

	if (!own)
		own = route->types ? profile_new() :
				     heap_profile_new(HEAP_DEFAULT_RATE);
	*profile = own;
	if (pull->kind == PULL_ALLOCS)
		own->default_type = own->types[HEAP_ALLOC_SPACE].name;
	/* The other formats have a better table for off-CPU time under its own name. */
	if (own->nr_types && pull->format != FORMAT_PPROF)
		return;
	if (route->types)
		set_types(own, route->types);
	own->time_ns = own->time_ns ?: (int64_t)clock_wall_ns();
	if (pull->is_empty) {
		AUTO_FREE char *advice = xasprintf(
			"empty, as the service does not sample this: start it with -e %s",
			route->event);

		vec_push(&own->comments, profile_intern(own, advice));
	}
}

/* A server would make a series of each thread. */
static bool is_lasting_label(struct profile *profile,
			     struct profile_label *label)
{
	return !is_thread_label(profile_string(profile, label->key));
}

void go_routes_adapt_dump(struct profile *profile)
{
	struct profile_type *threads = &profile->types[profile->nr_types - 1];

	threads->name = profile_intern(profile, "goroutine");
	profile->period_type = *threads;
	profile_relabel(profile, is_lasting_label);
}
