/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mappings that the interrupt could not list, and the worker lists for it. */
#ifndef EHPROF_DSO_DEFERRED_MAPS_H
#define EHPROF_DSO_DEFERRED_MAPS_H

#include "compat/compat.h"
#include "ehprof/unwind/unwinder.h"

#define EHPROF_LATE_REQUESTS 32

struct ehprof_capture;

struct ehprof_late_request {
	struct mm_struct *mm; /* grabbed; NULL if the place is free */
	u32 request_id, pid, uid, gid;
	enum ehprof_isa isa;
	unsigned long deadline; /* in jiffies */
};

struct ehprof_late {
	raw_spinlock_t lock;
	u32 last_request_id;
	unsigned int tries; /* the worker's, since none last waited */
	struct ehprof_late_request requests[EHPROF_LATE_REQUESTS];
};

/* A ticket for the current task's mappings, or 0. Interrupts are off. */
u32 ehprof_late_ask(struct ehprof_capture *capture, enum ehprof_isa isa);
void ehprof_late_report(struct ehprof_capture *capture);
void ehprof_late_destroy(struct ehprof_late *late);

#endif
