/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the HTTP server answers with: profiles, metrics and the index page. */
#ifndef EHPROF_SERVICE_SERVER_ROUTES_H
#define EHPROF_SERVICE_SERVER_ROUTES_H

#include "formats/profile_write.h"
#include "service/sampling.h"
#include "service/status.h"

#define PULL_MAX_SECONDS 600

/* The request's parameters, each NULL if absent. */
struct pull_query {
	const char *seconds, *pid, *comm, *event, *format;
};

struct pull {
	uint64_t duration_ns;
	pid_t pid;
	const char *comm;
	size_t recorder;
	enum format format;
};

struct error *pprof_handler_parse(const struct sampling *sampling,
				  const struct pull_query *query,
				  struct pull *pull);
/* Ends early, with what it has, if the socket @client hangs up. */
struct error *pprof_handler_run(struct sampling *sampling,
				const struct pull *pull, int client,
				struct buf *out);

void metrics_write(const struct sampling *sampling, struct status *status,
		   struct buf *out);
void index_page_write(const struct top_processes *top, struct buf *out);

#endif
