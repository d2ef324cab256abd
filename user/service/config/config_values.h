/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the service is told to do. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_VALUES_H
#define EHPROF_SERVICE_CONFIG_CONFIG_VALUES_H

#include "net/http.h"
#include "service/config/default_paths.h"
#include "service/config/trigger_settings.h"
#include "service/labels/process_labels.h"
#include "util/options.h"

enum route {
	ROUTE_PUSH,
	ROUTE_INGEST,
	ROUTE_OTLP,
};

/* What becomes of a profile that is too old for the server. */
enum late_action {
	LATE_KEEP,
	LATE_RESTAMP,
	LATE_DROP,
};

/* A server, which is in use if its URL has a host. */
struct endpoint {
	struct url url;
	enum route route;
	const char *user, *password, *token, *tenant;
	text_list headers;
	struct http_options http;
};

struct config {
	struct endpoint pyroscope, otlp;
	const char *output_dir;
	uint64_t output_size;
	const char *listen, *listen_token;
	VEC(uid_t) listen_users;

	VEC(const struct event_type *) events;
	struct recorder_options capture; /* for each event */
	cpu_set_t cpus;
	text_list debug_dirs;
	uint64_t interval_ns;
	uint32_t duty_percent;

	struct label_config labels;

	uint64_t history_ns; /* 0 for none */
	uint64_t history_size; /* 0 for the default, as for @snapshot_size */
	const char *socket; /* NULL for the default, as for @snapshot_dir */
	struct trigger_setting triggers[NR_TRIGGERS];
	bool has_own_triggers; /* beyond the default ones */
	const char *snapshot_dir;
	uint64_t snapshot_size, snapshot_gap_ns;

	uint64_t upload_interval_ns, upload_budget; /* 0 for none */
	const char *spool; /* a folder, "memory", or NULL for the default */
	uint64_t spool_size; /* 0 for the default */
	const char *crash_dir; /* a folder, "off", or NULL for the default */
	uint64_t timeout_ns, max_push_size;
	uint32_t max_depth;
	enum late_action late_action;

	/* Private. */
	VEC(char *) owned;
	VEC(struct sample_label) fixed; /* those that a reload cannot change */
	unsigned int references; /* atomic */
};

#endif
