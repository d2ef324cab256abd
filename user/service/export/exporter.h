/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What takes entries to one kind of destination, on its sender's thread. */
#ifndef EHPROF_SERVICE_EXPORT_EXPORTER_H
#define EHPROF_SERVICE_EXPORT_EXPORTER_H

#include "service/config/config.h"
#include "service/spool/spool.h"

/* One try at an entry, and what came of it. */
struct attempt {
	struct config *config;
	struct spool *spool;
	struct spool_entry *entry;
	const struct endpoint *endpoint; /* in @config */
	const struct profile *profile; /* the entry's, if it is still at hand */
	uint64_t newest_taken; /* an entry's number, or 0 if the server fails */
	size_t max_bytes; /* in a request */

	int status; /* of the answer that failed it, or 0 */
	uint32_t retry_after_seconds;
	uint64_t pushes, failed_pushes, bytes;
	bool reached; /* a request went out, so the failure may be its own */
	uint64_t refused; /* as in struct retry_state */
	bool progress; /* some of it was accepted */
	bool restamped;
};

struct carrier {
	/* After an error the entry stays, to be tried again. */
	struct error *(*carry)(struct carrier *carrier,
			       struct attempt *attempt);
	void (*free)(struct carrier *carrier);
};

/* To a server. Borrows @name. */
struct carrier *courier_new(const char *name);
/* To pprof files in @path, which it borrows. Says if another user owns that. */
struct error *archive_new(const char *path, struct carrier **out,
			  bool *foreign);

#endif
