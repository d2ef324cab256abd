/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of one pc in the code cache. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_SITES_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_SITES_H

#include "runtimes/hotspot/hotspot_blobs.h"

struct hotspot_site {
	struct hotspot_blob *blob;
	/* These two are for a return address. */
	bool is_safepoint; /* the compiler has described this very pc */
	bool follows_call;
	/* Innermost first. There are none in the interpreter, or if they are unreadable. */
	size_t nr_functions;
	struct source_frame functions[];
};

/* The site of the frame that @walk is at, as it has been since the sample, or NULL. */
const struct hotspot_site *hotspot_site_of(struct hotspot_vm *vm,
					   const struct walk *walk);

#endif
