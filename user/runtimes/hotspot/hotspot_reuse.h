/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells whether code or a method that was read after a sample was there at its time. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_REUSE_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_REUSE_H

#include "runtimes/hotspot/hotspot_tables.h"

/* A count of the JVM's, which may be the sum of two. */
struct hotspot_counter {
	uint64_t addresses[2];
	uint32_t value;
	uint64_t changed_ns; /* when it was first seen to have that value, or 0 */
};

struct hotspot_reuse {
	bool has_sweeper;
	uint64_t opened_ns;
	struct hotspot_counter unloads; /* of classes */
	struct hotspot_counter collections; /* that can free code */
	uint64_t died_ns; /* when code was last found freed just after a sample */
	/* The highest compile id that had been seen by each time, older first. */
	uint32_t ids[3];
	uint64_t id_ns[2];
};

void hotspot_reuse_init(struct hotspot_reuse *self,
			const struct hotspot_tables *tables,
			const struct remote_memory *memory);
/* Reads the counters. It comes after reading what the two below are asked about. */
void hotspot_reuse_refresh(struct hotspot_reuse *self,
			   const struct remote_memory *memory);
void hotspot_reuse_note_id(struct hotspot_reuse *self, uint32_t compile_id,
			   uint64_t now_ns);
/* Each is for something that has been at its address since @seen_ns at the latest. */
bool hotspot_reuse_trusts_method(const struct hotspot_reuse *self,
				 struct walk *walk, uint64_t seen_ns,
				 uint32_t nr_survivals);
bool hotspot_reuse_trusts_code(const struct hotspot_reuse *self,
			       struct walk *walk, uint64_t seen_ns,
			       uint32_t compile_id);

#endif
