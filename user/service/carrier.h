/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What takes parcels to one kind of destination, on its sender's thread. */
#ifndef EHPROF_SERVICE_CARRIER_H
#define EHPROF_SERVICE_CARRIER_H

#include "service/settings.h"
#include "service/spool.h"

/* One try at a parcel, and what came of it. */
struct attempt {
	struct settings *settings;
	struct spool *spool;
	struct parcel *parcel;
	const struct profile *profile; /* the parcel's, if it is still at hand */
	bool last_chance; /* give up on it if it is suspect again */

	enum fate fate; /* if there is no error */
	int status; /* of the answer that failed it, or 0 */
	bool suspect; /* the parcel may be the cause of the error */
	uint32_t retry_after_seconds;
	uint64_t pushes, failed_pushes, bytes;
	bool progress; /* some of it was accepted */
	bool restamped;
};

struct carrier {
	/* After an error the parcel stays, to be tried again. */
	struct error *(*carry)(struct carrier *carrier,
			       struct attempt *attempt);
	void (*free)(struct carrier *carrier);
};

/* To the server that @select picks from the settings. Borrows @name. */
struct carrier *
courier_new(const char *name,
	    const struct endpoint *(*select)(const struct settings *));
/* To a folder of pprof files. Says whether it belongs to another user. */
struct error *archive_new(const char *path, struct carrier **out,
			  bool *foreign);

#endif
