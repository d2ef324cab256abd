/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mappings that the interrupt could not list, and the worker lists for it. */
#ifndef EHPROF_DSO_DEFERRED_MAPS_H
#define EHPROF_DSO_DEFERRED_MAPS_H

#include "dso/dso_table.h"

#define EHPROF_MAPS_REQUESTS 32

/*
 * free    -> waiting  A sample grabs its @mm. Later ones get the same id.
 * waiting -> free     The worker has the mmap lock, or the address space is
 *                     gone, or @deadline has passed. It then writes a record.
 */
struct ehprof_maps_request {
	struct mm_struct *mm; /* grabbed; NULL if the place is free */
	bool keeps_memory; /* @mm has a user too, since its task is dying */
	u32 request_id, exec_id;
	struct ehprof_owner owner;
	unsigned long deadline; /* in jiffies */
};

struct ehprof_deferred_maps {
	struct ehprof_dso_table *dsos;
	raw_spinlock_t lock; /* guards the id, and changes to @requests */
	u32 last_request_id;
	unsigned int tries; /* passes in a row that left one waiting */
	struct ehprof_maps_request requests[EHPROF_MAPS_REQUESTS];
};

/* Returns a request id for @task, whose mm stays, or 0. Interrupts are off. */
u32 ehprof_deferred_maps_ask(struct ehprof_deferred_maps *maps,
			     struct task_struct *task, enum ehprof_isa isa,
			     u32 exec_id, bool dies);
/* The worker's job. */
void ehprof_deferred_maps_report(struct ehprof_deferred_maps *maps);
/* Drops the requests that still wait, once the worker has stopped. */
void ehprof_deferred_maps_destroy(struct ehprof_deferred_maps *maps);

#endif
