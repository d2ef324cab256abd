/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The samples that one request to a server carries: some of one service. */
#ifndef EHPROF_FORMATS_PUSH_BATCH_H
#define EHPROF_FORMATS_PUSH_BATCH_H

#include "formats/pprof_part.h"
#include "util/error.h"

/* The other labels that the service puts on its samples. */
#define LABEL_HOSTNAME "hostname"
#define LABEL_CONTAINER "container_id"
#define LABEL_UNIT "systemd_unit"
#define LABEL_CGROUP "cgroup"
#define LABEL_DELAYED "delayed"

#define SERIES_MAX_LABELS 40
#define PUSH_MAX_TIMES 5000 /* each can be one more sample of a request */

struct push_batch {
	const struct profile *profile;
	const uint32_t *samples; /* at least one */
	size_t count;
	int64_t start_ns; /* of the profile, from which its samples' times count */
	int64_t time_ns; /* a little later for each further batch of a service */
	bool delayed; /* those two are not when the samples were taken */
	size_t max_times; /* past this many, a stack's neighbouring times are joined */
	uint32_t max_depth;
	struct pprof_ids *ids; /* the same for all batches of @profile */
};

/* What all the samples of a batch have in common. */
struct series_labels {
	const char *keys[SERIES_MAX_LABELS], *values[SERIES_MAX_LABELS];
	uint32_t key_strings[SERIES_MAX_LABELS];
	size_t count;
};

/* @usable is optional, and says which labels may be taken. */
void push_batch_labels(const struct push_batch *batch,
		       bool (*usable)(const char *key, const char *value),
		       struct series_labels *labels);

/* Writes the request's body, uncompressed, and its query if it has one. */
typedef void push_batch_write_fn(const struct push_batch *batch,
				 struct buf *body, struct buf *query);

/* Pyroscope's two routes. Each takes a batch of one series. */
push_batch_write_fn pyroscope_write_push, pyroscope_write_ingest;
/* OpenTelemetry's export request for profiles. */
push_batch_write_fn otlp_write;
/* What a successful answer says that it rejected, or NULL. */
char *otlp_rejection(const struct buf *answer);

#endif
