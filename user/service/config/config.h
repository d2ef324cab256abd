/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the service is told to do, by flags and by a file with the same names. */
#ifndef EHPROF_SERVICE_CONFIG_CONFIG_H
#define EHPROF_SERVICE_CONFIG_CONFIG_H

#include "recorder/recorder.h"
#include "net/http.h"
#include "service/labels/filter_rules.h"

#define CONFIG_DEFAULT_FILE "/etc/ehprof/ehprof.conf"
#define CONFIG_DEFAULT_SPOOL "/var/lib/ehprof"
#define CONFIG_MAX_LABELS 16

typedef VEC(const char *) text_list;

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

	VEC(struct sample_label) labels;
	uint32_t process_labels; /* a bit for each enum field */
	VEC(struct rule) rules;

	const char *spool; /* a folder, "memory", or NULL for the default */
	uint64_t spool_size; /* 0 for the default */
	uint64_t timeout_ns, max_push_size, max_depth;
	enum late_action late_action;

	/* Private. */
	VEC(char *) owned;
	VEC(struct sample_label) fixed; /* those that a reload cannot change */
	unsigned int references;
};

/* Where settings come from. The flags are keys and values, in their order. */
struct config_source {
	const char *file; /* or NULL */
	VEC(struct sample_label) flags;
};

struct error *config_load(const struct config_source *source,
			  struct config **out);
/* They are shared among threads, and never change once loaded. */
struct config *config_get(struct config *config);
void config_put(struct config *config);
DEFINE_CLEANUP(struct config *, config_put)

/* Those in force, as a new reference. */
struct config *config_current(void);
void config_publish(struct config *config);

/* The keys that differ but take a restart, with commas between. Maybe empty. */
char *config_need_restart(const struct config *running,
			  const struct config *wanted);

#endif
