/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the HTTP server answers with: profiles, metrics and the index page. */
#ifndef EHPROF_SERVICE_SERVER_ROUTES_H
#define EHPROF_SERVICE_SERVER_ROUTES_H

#include "formats/profile_write.h"
#include "service/collector.h"
#include "service/status.h"

#define PULL_MAX_SECONDS 600
#define PULL_NAME_BYTES 192

enum pull_kind {
	PULL_PROFILE,
	PULL_HISTORY,
	PULL_MUTEX,
	PULL_BLOCK,
	PULL_HEAP,
	PULL_ALLOCS,
	PULL_WALL,
	PULL_THREADS,
	PULL_GOROUTINE, /* the threads again, as a scraper of Go programs takes them */
	NR_PULL_KINDS
};

/* The request's parameters, each NULL if absent. */
struct pull_query {
	const char *seconds, *pid, *comm, *event, *format, *debug, *interval;
};

struct pull {
	enum pull_kind kind;
	uint64_t duration_ns, interval;
	pid_t pid;
	const char *comm;
	size_t recorder;
	const struct event_type *event;
	enum format format;
	bool is_empty; /* it is one of Go's routes, whose event is not sampled */
};

/* Returns false if @path is no route of a pull. */
bool pprof_handler_find(const char *path, enum pull_kind *kind);
struct error *pprof_handler_parse(const struct sampling *sampling,
				  enum pull_kind kind,
				  const struct pull_query *query,
				  struct pull *pull);
/*
 * Ends early, with what it has, if the socket @client hangs up. Gives a @name to
 * save the answer under. The error's code is ENOENT or ESRCH for what has gone.
 */
struct error *pprof_handler_run(struct collector *collector,
				const struct pull *pull, int client,
				char name[PULL_NAME_BYTES], struct buf *out);

void metrics_write(struct collector *collector, struct status *status,
		   struct buf *out);
/* @interval is a number, or NULL for the last one that ended. */
struct error *index_page_write(struct collector *collector,
			       const char *interval, struct buf *out);

/* go_routes.c */
bool go_routes_have(enum pull_kind kind);
/* Chooses the recorder. It leaves a duration of 0 if the totals are wanted. */
struct error *go_routes_parse(const struct sampling *sampling,
			      const struct pull_query *query,
			      struct pull *pull);
/* Gives @profile the sample types that Go has, and makes an empty one for NULL. */
void go_routes_set_types(const struct pull *pull, struct profile **profile);
/* Makes a thread dump's profile fit for a scraper. */
void go_routes_adapt_dump(struct profile *profile);

#endif
