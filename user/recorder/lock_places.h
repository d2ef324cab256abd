/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the binary in whose data a lock may lie, so that the lock can be named. */
#ifndef EHPROF_RECORDER_LOCK_PLACES_H
#define EHPROF_RECORDER_LOCK_PLACES_H

#include "recorder/recorder_state.h"

/* Unless it says otherwise, each call needs the recorder's lock. */

/* For each sample of an unlock as it arrives, with any stack copy. */
void lock_places_note(struct recorder *rec, const struct ehprof_sample *sample);
void lock_places_add_mappings(struct recorder *rec,
			      const struct ehprof_mappings *list);
/* Sets the lock of a new @stack, now or when its process's mappings come. */
void lock_places_find(struct recorder *rec, struct counted_stack *stack);
/* Frees what has gone unused since @horizon_ns. */
void lock_places_sweep(struct lock_places *places, uint64_t horizon_ns);

#endif
