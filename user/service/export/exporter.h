/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sends spool entries to one kind of destination. */
#ifndef EHPROF_SERVICE_EXPORT_EXPORTER_H
#define EHPROF_SERVICE_EXPORT_EXPORTER_H

#include "service/config/config_values.h"
#include "service/spool/spool.h"

/* One try at sending an entry. The exporter fills in the second half. */
struct attempt {
	struct config *config;
	struct spool *spool;
	struct spool_entry *entry;
	uint64_t newest_taken; /* an entry's number, or 0 if the server fails */
	size_t max_bytes; /* in a request */

	int status; /* of the answer that failed it, or 0 */
	uint32_t retry_after_seconds;
	uint64_t pushes, failed_pushes, bytes;
	bool reached; /* a request went out, so the entry may be at fault */
	uint64_t refused; /* as in struct retry_state */
	bool progress; /* some of it was accepted */
	bool restamped, thinned;
	uint64_t wait_ns; /* until the budget allows the rest to be sent, or 0 */
};

/* The first member of each exporter's own struct. */
struct exporter {
	const struct exporter_ops *ops;
	bool needs_privilege; /* it writes to another user's folder */
};

/*
 * To add an exporter: fill this in, in a new file; list it in exporters[] in
 * destinations.c; give it keys in serve_options.def and fields in struct config; and
 * let check_together() in config.c count it as a destination. It then has a
 * spool, a thread, retries and metrics.
 */
struct exporter_ops {
	const char *
		name; /* of its key and spool folder, and in logs and metrics */
	bool is_local; /* it spools in memory, and a reload cannot change it */
	bool (*is_set)(const struct config *config);
	/* @config has the keys that take a restart, and outlives the exporter. */
	struct error *(*open)(const struct config *config,
			      struct exporter **out);
	/* Runs on the export thread. After an error the entry is tried again. */
	struct error *(*send)(struct exporter *exporter,
			      struct attempt *attempt);
	void (*close)(struct exporter *exporter);
};

#endif
